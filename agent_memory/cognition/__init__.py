"""What lies between a conversation and an answer: facts, the graph, dreams, forgetting, rules and `ask`."""
