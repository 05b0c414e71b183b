"""Generated requests for every operation. For a long run, add `--hypothesis-profile long`."""

import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error, response_schema_conformance

EXAMPLES = settings().max_examples // 40
ENDLESS = "/api/v1/events"


def test_no_request_makes_the_server_fail(server, client):
    client.post("/intake", json={"content": "Alex works at Acme. I like tea. I do not like tea."})
    schema = schemathesis.openapi.from_dict(server.app.openapi())
    schema.config.update(base_url=server.url)
    operations = [result.ok() for result in schema.exclude(path=ENDLESS).get_all_operations()]
    assert len(operations) > 60

    for operation in operations:

        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(st.one_of(operation.as_strategy(mode) for mode in modes_for(operation)))
        def survives(case):
            checks = [not_a_server_error, response_schema_conformance]
            case.call_and_validate(headers={"Authorization": f"Bearer {server.token}"}, checks=checks)

        survives()


def modes_for(operation):
    """Invalid input is slow to generate, so only a long run has it."""
    takes_input = operation.body or operation.query
    return list(schemathesis.GenerationMode)[: 2 if takes_input and EXAMPLES > 10 else 1]
