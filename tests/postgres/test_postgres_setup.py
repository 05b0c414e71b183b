"""Making a store, opening it under lesser roles, and moving it to another server."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import config, contents, exists
from postgres import PASSWORD, connect, new_name, sql

from agent_memory import AgentMemory, NewerFormatError, NotAStoreError, StoreError
from agent_memory.store.records import Selection, Write
from tests.search.search_rig import WordEmbedder

EVERYTHING = Selection(lambda space, key: True)


def opened(url, **lsm):
    return AgentMemory(url, config=config(**lsm), embedder=WordEmbedder())


def new_database(server, options=""):
    sql(server.url, f"CREATE DATABASE {(name := new_name())} TEMPLATE template0 {options}")
    return name


def as_new_role(server, url, *grants):
    role, schema = new_name(), url.partition("?schema=")[2]
    sql(server.url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    for grant in grants:
        sql(url, f"GRANT {grant} {schema} TO {role}")
    return url.replace("//postgres:", f"//{role}:")


def test_nodes_race_to_set_up_the_extension_and_the_tables(postgres, open_engine):
    url = postgres.url_for(database=new_database(postgres))
    with ThreadPoolExecutor(6) as pool:
        engines = list(pool.map(open_engine, [url] * 6))
    assert [engine.write("", [Write("put", "k", "")]) for engine in engines] == [1, 2, 3, 4, 5, 6]
    assert len({engine.changes("", None).cursor for engine in engines}) == 1


def test_a_newer_format_is_refused_untouched(postgres_url):
    opened(postgres_url).close()
    sql(postgres_url, "UPDATE agent_memory_store SET format = 2")
    before = contents(postgres_url)
    with pytest.raises(NewerFormatError, match="has format 2"):
        opened(postgres_url)
    assert contents(postgres_url) == before


def test_a_schema_that_holds_something_else_is_left_alone(postgres):
    url = postgres.url_for(schema=(name := new_name()))
    sql(url, f"CREATE SCHEMA {name} CREATE TABLE orders ()")
    with pytest.raises(NotAStoreError, match="other tables"):
        opened(url)
    assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = %s", [name]) == [("orders",)]


@pytest.mark.parametrize("settings", [{"create": False}, {"read_only": True}])
def test_a_store_is_not_made_unasked(postgres_url, settings):
    with pytest.raises(NotAStoreError, match="no memory store"):
        opened(postgres_url, **settings)
    assert not exists(postgres_url)


def test_a_missing_extension_is_named_and_may_then_be_put_in_any_schema(postgres):
    url = postgres.url_for(database=new_database(postgres), schema="ours")
    sql(url, "CREATE SCHEMA ours; CREATE SCHEMA extras; GRANT USAGE ON SCHEMA extras TO PUBLIC")
    limited = as_new_role(postgres, url, "ALL ON SCHEMA")
    with pytest.raises(StoreError, match=r"lacks the extension vector.*CREATE EXTENSION") as caught:
        opened(limited)
    assert PASSWORD not in str(caught.value) and not exists(url)
    sql(url, "CREATE EXTENSION vector SCHEMA extras")
    with opened(limited) as memory:
        memory.put("k", "parrot")
        assert memory.search("parrot")[0].key == "k"


def test_a_database_that_cannot_hold_every_key_is_refused(postgres):
    with pytest.raises(StoreError, match="LATIN1, and needs UTF8"):
        opened(postgres.url_for(database=new_database(postgres, "ENCODING LATIN1")))


def test_a_role_that_may_not_use_a_schema_does_not_get_the_public_store_instead(postgres):
    database = new_database(postgres)
    public, ours = (postgres.url_for(database=database, schema=name) for name in ("public", "ours"))
    for url in (public, ours):
        opened(url).close()
    sql(public, "GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC")
    with pytest.raises(StoreError, match="permission denied for schema ours"):
        opened(as_new_role(postgres, ours))


@pytest.mark.parametrize("how", ["role", "setting"])
def test_a_reader_finds_every_write_and_changes_nothing(postgres, postgres_url, how):
    with opened(postgres_url) as writer:
        writer.put_many({"kept": "parrot one", "changed": "parrot two", "deleted": "parrot three"})
        writer.index()
        writer.put_many({"changed": "walrus", "new": "parrot four"})
        writer.delete("deleted")
        writer.namespace("unindexed").put("other", "parrot five")
    before = contents(postgres_url)
    role = as_new_role(postgres, postgres_url, "USAGE ON SCHEMA", "SELECT ON ALL TABLES IN SCHEMA")
    with opened(role) if how == "role" else opened(postgres_url, read_only=True) as reader:
        assert {hit.key for hit in reader.search("parrot") if hit.why["keywords"]} == {"kept", "new"}
        assert reader.search("walrus")[0].text == "walrus"
        assert reader.namespace("unindexed").search("parrot")[0].key == "other"
        assert reader.stats()["store"]["read_only"]
        for change in (lambda: reader.put("k", "x"), lambda: reader.erase("kept")):
            with pytest.raises(StoreError, match="read-only"):
                change()
    assert contents(postgres_url) == before


def test_a_role_that_owns_nothing_can_do_all_the_work(postgres, postgres_url):
    opened(postgres_url).close()
    grants = "USAGE ON SCHEMA", "SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA"
    with opened(as_new_role(postgres, postgres_url, *grants)) as memory:
        [key] = memory.remember("Alice lives in Oslo.")
        memory.put_many({f"k/{number}": f"word{number}" for number in range(4200)})  # Enough for HNSW.
        memory.index()
        memory.wait()
        assert memory.search("word77")[0].key == "k/77" and memory.facts.list()
        memory.erase(key)
        memory.delete("k/77")
        memory.compact()
        assert not memory.facts.list() and memory.stats()["store"]["tombstones"] == 0


def test_every_table_of_tenants_data_leads_with_the_namespace(engine, postgres_url):
    query = """SELECT relname, attname FROM pg_class
        LEFT JOIN pg_index ON indrelid = pg_class.oid AND indisprimary
        LEFT JOIN pg_attribute ON attrelid = pg_class.oid AND attnum = indkey[0]
        WHERE relkind = 'r' AND relnamespace = current_schema::regnamespace"""
    leading = dict(sql(postgres_url, query))
    assert {table for table in leading if leading[table] != "namespace"} == {"agent_memory_store", "leases"}
    assert {"records", "passages"} < set(leading)


def test_a_dump_works_on_a_server_with_fewer_transactions(postgres, own_postgres, open_engine):
    def spend_transactions(url, count):
        with connect(url) as connection:
            for _ in range(count):
                connection.execute("SELECT pg_current_xact_id()")

    source, target = (each.url_for(schema="dumped") for each in (postgres, own_postgres))
    spend_transactions(source, 100)
    with opened(source) as memory:
        memory.put_many([("k", "walrus"), ("k", "parrot"), ("gone", "soon")])
        memory.erase("gone")
        memory.index()
    foreign = open_engine(source).replay(None, EVERYTHING, 1).cursor
    dump = postgres.run("pg_dump", "--schema=dumped", postgres.url)
    sql(target, "CREATE EXTENSION vector SCHEMA public")
    own_postgres.run("psql", "--set=ON_ERROR_STOP=1", own_postgres.url, input=dump)

    engine = open_engine(target)
    cursor, (keys, revised) = engine.replay(None, EVERYTHING, 1).cursor, engine.revisions(None)
    assert keys == [("", "k")]
    engine.write("", [Write("append", "k", "more")])
    assert engine.revisions(revised).keys == [("", "k")]
    [(here,)], [(there,)] = (sql(url, "SELECT txid_current()") for url in (target, source))
    sql(target, f"DO $$ BEGIN FOR i IN {here}..{there} LOOP PERFORM txid_current(); COMMIT; END LOOP; END $$")
    steps, _, _, gap = engine.replay(cursor, EVERYTHING, 100)
    assert [step.text for step in steps] == ["more"] and gap is None
    assert engine.replay(foreign, EVERYTHING, 100).gap, "it would skip what was written here"
    with opened(target) as memory:
        assert memory.search("parrot")[0].key == "k" and len(memory.history("k")) == 3
