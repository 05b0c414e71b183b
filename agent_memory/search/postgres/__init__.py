"""Search on PostgreSQL. The server finds the candidates, and the ranking is the usual one."""
