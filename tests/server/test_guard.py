from agent_memory.server.tokens import Tokens


def test_a_token_is_needed_until_it_is_revoked(server, client, limited, memory):
    assert server.client(None).get("/nothing").json()["error"] == "unauthorized"
    assert client.get("/nothing").status_code == 404
    alex = limited("alex")
    assert alex.get("/nothing").status_code == 404
    Tokens(memory).revoke(alex.grant.id)
    assert alex.get("/nothing").status_code == 401
