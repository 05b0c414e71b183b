-- `namespace` is a digest of the tenant's name, and `space` one of the audience's or of its derived twin's.
-- The rows of one namespace never refer to another's, and no transaction touches two.

-- For a migration's target: the id of its source, and whether the copy has yet to be verified.
ALTER TABLE agent_memory_store ADD copy_of text, ADD is_unfinished boolean NOT NULL DEFAULT false;

CREATE TABLE counters (
    namespace uuid,
    is_derived boolean,  -- Apart, so that background work never holds up a put.
    seq bigint NOT NULL,
    at timestamptz,  -- The time given to the last write.
    copied_seq bigint NOT NULL DEFAULT 0,  -- Where a migration left `seq`.
    PRIMARY KEY (namespace, is_derived)
) WITH (fillfactor = 50);

CREATE TABLE spaces (
    namespace uuid,
    space uuid,
    is_derived boolean NOT NULL,
    name text COLLATE "C",  -- Null once it has been erased.
    seq bigint NOT NULL DEFAULT 0,  -- Of the last write to a key that is not internal.
    lost_seq bigint NOT NULL DEFAULT 0,  -- A cursor from before these may have missed a removal.
    lost_txid bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (namespace, space)
) WITH (fillfactor = 50);
CREATE INDEX spaces_by_loss ON spaces (lost_txid) WHERE lost_txid > 0;

CREATE TABLE records (
    namespace uuid,
    space uuid,
    key text COLLATE "C",
    seq bigint,
    kind text NOT NULL,
    at timestamptz NOT NULL,
    text bytea NOT NULL,  -- UTF-8. The type `text` cannot hold U+0000.
    dated boolean NOT NULL,
    verbatim boolean,
    summary text,  -- JSON: the first and last sequence number of its sources, and what made it.
    live boolean NOT NULL,  -- Whether it can still affect what the key says.
    txid bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
    is_internal boolean GENERATED ALWAYS AS (starts_with(key, E'\t')) STORED,
    PRIMARY KEY (namespace, space, key, seq)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX records_live ON records (namespace, space, key, seq) WHERE live;
CREATE INDEX records_by_seq ON records (namespace, space, seq) WHERE NOT is_internal;
CREATE INDEX records_by_transaction ON records (txid, seq);
CREATE INDEX records_deleted ON records (at) WHERE kind = 'delete';

-- Take it before changing anything. A namespace's transaction ids are then in the order of its commits.
CREATE FUNCTION take_turn(lock bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('idle_in_transaction_session_timeout', '60s', true);  -- For a node that has frozen.
    PERFORM pg_advisory_xact_lock(lock);
END $$;

-- One round trip for a batch. Gives its last sequence number; `offsets` count back from that.
-- Facts rank by time, so a node whose clock is up to a minute behind another's takes that one's for `_now`.
CREATE FUNCTION append(
    _now timestamptz,
    lock bigint, _namespace uuid, _space uuid, _is_derived boolean, _name text, _count integer,
    has_ordinary_key boolean, cleared text[], outdated text[], keys text[], offsets integer[], kinds text[],
    times timestamptz[], texts bytea[], dateds boolean[], verbatims boolean[], summaries text[], lives boolean[]
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    last bigint;
    stamp timestamptz;
BEGIN
    PERFORM take_turn(lock);
    INSERT INTO counters VALUES (_namespace, _is_derived, _count, _now)
    ON CONFLICT (namespace, is_derived) DO UPDATE SET seq = counters.seq + _count, at = CASE
        WHEN _now IS NULL OR counters.at BETWEEN _now AND _now + interval '1 minute' THEN counters.at ELSE _now
    END RETURNING seq, at INTO last, stamp;
    INSERT INTO spaces VALUES (_namespace, _space, _is_derived, _name, last * has_ordinary_key::integer)
    ON CONFLICT (namespace, space) DO UPDATE SET name = _name, seq = greatest(spaces.seq, excluded.seq)
    WHERE has_ordinary_key OR spaces.name IS NULL;
    IF cleared <> '{}' THEN
        DELETE FROM records WHERE namespace = _namespace AND space = _space AND key = ANY (cleared);
    END IF;
    IF outdated <> '{}' THEN
        UPDATE records SET live = false
        WHERE namespace = _namespace AND space = _space AND key = ANY (outdated) AND live;
    END IF;
    INSERT INTO records (namespace, space, key, seq, kind, at, text, dated, verbatim, summary, live)
    SELECT _namespace, _space, key, last - back, kind,
        CASE WHEN at = _now AND NOT dated THEN stamp ELSE at END, text, dated, verbatim, summary, live
    FROM unnest(keys, offsets, kinds, times, texts, dateds, verbatims, summaries, lives)
        AS given (key, back, kind, at, text, dated, verbatim, summary, live);
    RETURN last;
END $$;

-- The search index. It is derived from `records`, and holds none of their text.

CREATE TABLE indexes (
    namespace uuid,
    space uuid,
    embedder text NOT NULL,
    seq bigint NOT NULL DEFAULT 0,  -- Every change up to here is indexed.
    passages bigint NOT NULL DEFAULT 0,  -- The current ones, and their words.
    words bigint NOT NULL DEFAULT 0,
    behind bigint NOT NULL DEFAULT 0,  -- Passages with no vector yet.
    PRIMARY KEY (namespace, space)
) WITH (fillfactor = 50);

CREATE TABLE passages (
    namespace uuid,
    space uuid,
    key text COLLATE "C",
    id bigint,  -- A digest of the rest of the row.
    digest bigint NOT NULL,  -- Of its space and the text that was embedded.
    since bigint NOT NULL,  -- In microseconds: it counts under an `as_of` from here, and before `until`.
    until bigint NOT NULL,
    current boolean NOT NULL,
    length integer NOT NULL,
    turn bigint,  -- Its key's session, and its place in that.
    graph smallint,  -- The vector's length, once it belongs in the HNSW index for that length.
    traits bytea NOT NULL,  -- What ranking needs, and then its terms.
    lexemes tsvector NOT NULL,
    embedding halfvec,
    PRIMARY KEY (namespace, space, key, id)
) WITH (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE passages ALTER embedding SET STORAGE MAIN;
CREATE INDEX passages_by_lexeme ON passages USING gin (lexemes) WITH (gin_pending_list_limit = 256);
CREATE INDEX passages_by_digest ON passages (digest);
CREATE INDEX passages_by_turn ON passages (namespace, space, turn) WHERE turn IS NOT NULL;
CREATE INDEX passages_by_time ON passages (namespace, space, since) WHERE since < 9223372036854775807;
CREATE INDEX passages_behind ON passages (namespace, space, key) WHERE embedding IS NULL;
CREATE INDEX passages_off_graph ON passages (namespace, space)
    WHERE graph IS NULL AND current AND embedding IS NOT NULL;

-- One for each stretch of time in which a key's front matter stayed the same.
CREATE TABLE states (
    namespace uuid,
    space uuid,
    key text COLLATE "C",
    number integer,
    since bigint NOT NULL,
    until bigint NOT NULL,
    current boolean NOT NULL,
    labels bytea[] NOT NULL,
    label_digests bigint[] NOT NULL,
    PRIMARY KEY (namespace, space, key, number)
);
CREATE INDEX states_by_label ON states USING gin (label_digests) WITH (gin_pending_list_limit = 256);

-- How many current passages hold each lexeme. Full-text search has no such count, and BM25 needs it.
CREATE TABLE lexemes (
    namespace uuid,
    space uuid,
    lexeme text COLLATE "C",
    passages integer NOT NULL,
    PRIMARY KEY (namespace, space, lexeme)
) WITH (fillfactor = 70);

CREATE FUNCTION count_passages() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    sign integer := CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END;
    _namespace uuid;
    _space uuid;
    unused text[];
BEGIN
    SELECT namespace, space INTO _namespace, _space FROM changed LIMIT 1;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    UPDATE indexes SET (passages, words, behind) = (
        SELECT passages + sign * count(*) FILTER (WHERE current),
            words + sign * coalesce(sum(length) FILTER (WHERE current), 0),
            behind + sign * count(*) FILTER (WHERE embedding IS NULL)
        FROM changed
    ) WHERE namespace = _namespace AND space = _space;
    WITH counted AS (
        INSERT INTO lexemes
        SELECT _namespace, _space, lexeme COLLATE "C", sign * count(*)
        FROM changed, unnest(tsvector_to_array(changed.lexemes)) AS lexeme WHERE current GROUP BY 3
        ON CONFLICT (namespace, space, lexeme) DO UPDATE SET passages = lexemes.passages + excluded.passages
        RETURNING lexeme, passages
    ) SELECT array_agg(lexeme) INTO unused FROM counted WHERE passages = 0;
    DELETE FROM lexemes WHERE namespace = _namespace AND space = _space AND lexeme = ANY (unused);
    RETURN NULL;
END $$;
CREATE TRIGGER count_added AFTER INSERT ON passages REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_passages();
CREATE TRIGGER count_removed AFTER DELETE ON passages REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_passages();

-- Claims on background work. They are the nodes', and hold no tenant's data.
CREATE UNLOGGED TABLE leases (
    name text PRIMARY KEY,
    holder bigint NOT NULL,  -- An advisory lock, which its process holds for as long as it lives.
    token bigint NOT NULL,
    until timestamptz NOT NULL
) WITH (fillfactor = 50);
