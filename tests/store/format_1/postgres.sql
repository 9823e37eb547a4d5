SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA crawld;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE crawld.answers (
    seq bigint NOT NULL,
    site bigint NOT NULL,
    url bigint,
    run bigint,
    outcome text COLLATE pg_catalog."C",
    fetched_at double precision,
    status bigint,
    headers text COLLATE pg_catalog."C",
    content_type text COLLATE pg_catalog."C",
    encoding text COLLATE pg_catalog."C",
    title text COLLATE pg_catalog."C",
    description text COLLATE pg_catalog."C",
    size bigint,
    digest bytea,
    gist bytea,
    noindex boolean,
    nofollow boolean,
    body bigint,
    links bytea
);
CREATE TABLE crawld.attempts (
    url bigint,
    site bigint,
    run bigint,
    at double precision,
    status bigint,
    reason text COLLATE pg_catalog."C",
    detail text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.bodies (
    id bigint NOT NULL,
    digest bytea NOT NULL,
    packed bytea NOT NULL
);
ALTER TABLE ONLY crawld.bodies ALTER COLUMN packed SET STORAGE EXTERNAL;
CREATE TABLE crawld.cursors (
    job bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    seq bigint,
    state text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.families (
    job bigint NOT NULL,
    family bigint NOT NULL,
    barren bigint,
    novel bigint
);
CREATE TABLE crawld.format (
    number bigint NOT NULL
);
CREATE TABLE crawld.hosts (
    name text NOT NULL COLLATE pg_catalog."C",
    due double precision,
    wait double precision,
    gap double precision,
    slow double precision,
    strikes bigint,
    rested double precision,
    forbidden bigint,
    forbidden_rests bigint,
    reason text COLLATE pg_catalog."C",
    paused boolean,
    node bigint,
    leased_for bigint,
    wanted_by bigint,
    wanted_until timestamp with time zone
);
CREATE TABLE crawld.inputs (
    source bigint NOT NULL,
    line bigint NOT NULL,
    url bigint,
    cells text COLLATE pg_catalog."C",
    problem text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.jars (
    job bigint NOT NULL,
    domain text NOT NULL COLLATE pg_catalog."C",
    cookies text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.jobs (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    settings text COLLATE pg_catalog."C",
    overrides text COLLATE pg_catalog."C",
    listed text COLLATE pg_catalog."C",
    witnesses text COLLATE pg_catalog."C",
    declared boolean,
    deleted boolean,
    paused boolean,
    last_run bigint,
    full_run bigint,
    run_waiting boolean,
    schedule text COLLATE pg_catalog."C",
    next_run_at double precision,
    review text COLLATE pg_catalog."C",
    reviewed bigint,
    rescope boolean,
    widened boolean,
    cookie_file_digest text COLLATE pg_catalog."C",
    pruned_seq bigint,
    pruned_run bigint,
    keeper bigint,
    output_node text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.log (
    seq bigint NOT NULL,
    site bigint NOT NULL,
    job bigint,
    run bigint,
    url text COLLATE pg_catalog."C",
    at double precision,
    change text COLLATE pg_catalog."C",
    final_url text COLLATE pg_catalog."C",
    reason text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.marks (
    job bigint NOT NULL,
    mark bigint NOT NULL
);
CREATE TABLE crawld.meta (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE crawld.nodes (
    id bigint NOT NULL,
    name text NOT NULL,
    joined timestamp with time zone NOT NULL,
    expires timestamp with time zone NOT NULL,
    facts text NOT NULL
);
CREATE TABLE crawld.notices (
    id text NOT NULL COLLATE pg_catalog."C",
    job bigint,
    channel text COLLATE pg_catalog."C",
    run bigint,
    attempts bigint
);
CREATE TABLE crawld.roots (
    job bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    prefix text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE crawld.run_counts (
    job bigint NOT NULL,
    run bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    n bigint NOT NULL
);
CREATE TABLE crawld.runs (
    job bigint NOT NULL,
    number bigint NOT NULL,
    is_full boolean,
    started_at double precision,
    phase text COLLATE pg_catalog."C",
    swept bigint,
    budget_base bigint,
    ending text COLLATE pg_catalog."C",
    progress_at double precision,
    finished_at double precision
);
CREATE TABLE crawld.series (
    name text NOT NULL COLLATE pg_catalog."C",
    value bigint NOT NULL
);
CREATE TABLE crawld.sites (
    id bigint NOT NULL,
    job bigint,
    hostname text COLLATE pg_catalog."C",
    origin text COLLATE pg_catalog."C",
    host text COLLATE pg_catalog."C",
    seeded boolean,
    run bigint,
    failures bigint,
    due double precision,
    wait double precision,
    given_up text COLLATE pg_catalog."C",
    detail text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.sources (
    id bigint NOT NULL,
    job bigint,
    path text COLLATE pg_catalog."C",
    seed bigint,
    fingerprint text COLLATE pg_catalog."C",
    seed_column text COLLATE pg_catalog."C",
    header text COLLATE pg_catalog."C",
    width bigint,
    line bigint,
    bad bigint,
    done boolean,
    remote boolean
);
CREATE TABLE crawld.tallies (
    job bigint NOT NULL,
    run bigint NOT NULL,
    outcome text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    has_copy bigint NOT NULL,
    n bigint NOT NULL
);
CREATE TABLE crawld.urls (
    id bigint NOT NULL,
    site bigint NOT NULL,
    url text COLLATE pg_catalog."C",
    depth bigint,
    run bigint,
    outcome text COLLATE pg_catalog."C",
    seed bigint,
    referrer bigint,
    sitemap boolean DEFAULT false,
    family bigint,
    hops bigint DEFAULT 0,
    attempts bigint DEFAULT 0,
    due double precision,
    wait double precision,
    reason text COLLATE pg_catalog."C",
    detail text COLLATE pg_catalog."C",
    status bigint,
    tried_at double precision,
    target bigint,
    answer bigint,
    version bigint,
    fetched_at double precision,
    digest bytea,
    etag text COLLATE pg_catalog."C",
    last_modified text COLLATE pg_catalog."C",
    misses bigint DEFAULT 0,
    changed_at double precision,
    revisit_after double precision,
    hinted_at double precision,
    job bigint,
    fingerprint bigint
)
WITH (autovacuum_vacuum_scale_factor='0.02');
INSERT INTO crawld.answers VALUES (1, 1, 1, 1, 'ok', 1798187926.8683484, 200, '[["Content-Length","249"],["Content-Type","text/html"]]', 'text/html', 'utf-8', 'A page', NULL, 249, '\x73a3ce281a5851f45822561ff78f23d32081c89e00a772cdbf69e5dccabd16c9', NULL, false, false, 1, '\x28b52ffd20f5cd02002404687474703a2f2f3132372e302e302e37373a31383437372f6564697465640a676f6e656d6f76626b6661696c696e67736563726574616d6c6973743f706167653d320700196363a1ec32d4627e2ed82b6600b59005a89c');
INSERT INTO crawld.answers VALUES (2, 1, 2, 1, 'ok', 1798187926.8991559, 200, '[["Content-Length","49"],["Content-Type","text/html"]]', 'text/html', 'utf-8', 'A page', NULL, 49, '\x4cae3784241a50b67297c5159a5fae8624a04c23b09d2e72c1fdd18d3c0ef514', NULL, false, false, 2, NULL);
INSERT INTO crawld.answers VALUES (3, 1, 3, 1, 'ok', 1798187926.9163036, 200, '[["Content-Length","46"],["Content-Type","text/html"]]', 'text/html', 'utf-8', 'Soon gone', NULL, 46, '\x9ae3ef1958ce1525ff38959b8f980deea32199ab9b0545d675bab7b9436ad1c3', NULL, false, false, 3, NULL);
INSERT INTO crawld.answers VALUES (4, 1, 4, 1, 'ok', 1798187926.9273682, 200, '[["Content-Length","47"],["Content-Type","text/html"]]', 'text/html', 'utf-8', 'Soon moved', NULL, 47, '\x59169147e71b149da30f6b3cb7b65b91e0efcbdf6039d417606550786e520ddb', NULL, false, false, 4, NULL);
INSERT INTO crawld.answers VALUES (5, 1, 5, 1, 'ok', 1798187926.9535055, 200, '[["Content-Length","40"],["Content-Type","text/html; charset=gbk"]]', 'text/html', 'gbk', '中文标题', NULL, 40, '\xfb0559f9e46026c8b75dc90414b4cfff8f93415141b1e587d75f32da81f9045d', NULL, false, false, 5, NULL);
INSERT INTO crawld.answers VALUES (6, 1, 8, 1, 'ok', 1798187926.9648378, 200, '[["Content-Length","41"],["Content-Type","text/html"],["ETag","\"1\""]]', 'text/html', 'utf-8', 'Same', NULL, 41, '\x0ec025f08397f5c0ea9d560449db6f63306c57175a3d7e4f9a587b6d6f4e3f3a', NULL, false, false, 6, NULL);
INSERT INTO crawld.answers VALUES (7, 1, 9, 1, 'ok', 1798187926.9756956, 200, '[["Content-Length","40"],["Content-Type","text/html"]]', 'text/html', 'utf-8', 'Two', NULL, 40, '\x648687a22424a958da1cdeb66dc5f71efeb88efc6dcd037a4078ff928ee148ab', NULL, false, false, 7, NULL);
INSERT INTO crawld.answers VALUES (8, 1, 2, 2, 'ok', 1798187927.085879, 200, '[["Content-Length","48"],["Content-Type","text/html"]]', 'text/html', 'utf-8', 'A page', NULL, 48, '\xaa45356201b3686c936d14e9d6df8862afbfb07ca084bb1f9d9e46ec5eebde3b', NULL, false, false, 8, NULL);
INSERT INTO crawld.answers VALUES (9, 1, 4, 2, 'redirect', 1798187927.146826, 301, '[["Content-Length","0"],["Content-Type","text/html"],["Location","/new"]]', NULL, NULL, NULL, NULL, 0, NULL, NULL, false, false, NULL, NULL);
INSERT INTO crawld.answers VALUES (10, 1, 10, 2, 'ok', 1798187927.25536, 200, '[["Content-Length","40"],["Content-Type","text/html"]]', 'text/html', 'utf-8', 'New', NULL, 40, '\xd59ab52f5afb05db887f1f488aac6d8987c7a6b8f4dac1e06bb79451d78cd9e8', NULL, false, false, 10, NULL);
INSERT INTO crawld.answers VALUES (12, 2, 1099511627777, 1, 'ok', 1798187929.6270192, 200, '[]', 'text/html', 'gbk', '中文标题', NULL, 40, '\xfb0559f9e46026c8b75dc90414b4cfff8f93415141b1e587d75f32da81f9045d', '\x4e2655be7213f137881fea0d904f0aebaf7586bd4f723eeb', false, false, NULL, NULL);
INSERT INTO crawld.attempts VALUES (6, 1, 1, 1798187926.9535055, 500, 'http_500', 'HTTP 500 Internal Server Error');
INSERT INTO crawld.attempts VALUES (6, 1, 1, 1798187926.9863853, 500, 'http_500', 'HTTP 500 Internal Server Error');
INSERT INTO crawld.attempts VALUES (3, 1, 2, 1798187927.1108234, 410, 'http_410', 'HTTP 410 Gone');
INSERT INTO crawld.attempts VALUES (6, 1, 2, 1798187927.182224, 500, 'http_500', 'HTTP 500 Internal Server Error');
INSERT INTO crawld.attempts VALUES (6, 1, 2, 1798187927.25536, 500, 'http_500', 'HTTP 500 Internal Server Error');
INSERT INTO crawld.bodies VALUES (1, '\x73a3ce281a5851f45822561ff78f23d32081c89e00a772cdbf69e5dccabd16c9', '\x28b52ffd20f99d0300b206161990b56d0057fc3411a1106b9fcd9e594382624c951284fe4b0ca987692da7011047da029d2c2bed23c513b496578d342030f5c5901ea6b59ce6bcf7fc0c611c398a62b6c36c7878a4ad08f2dcdb98acfa286f852ed81930080000f3e19e5ff1491b9d34a6aa1e3b2941cff80c6c3a01');
INSERT INTO crawld.bodies VALUES (2, '\x4cae3784241a50b67297c5159a5fae8624a04c23b09d2e72c1fdd18d3c0ef514', '\x28b52ffd20318901003c21646f63747970652068746d6c3e3c7469746c653e4120706167653c2f7469746c653e3c703e4265666f72653c2f703e');
INSERT INTO crawld.bodies VALUES (3, '\x9ae3ef1958ce1525ff38959b8f980deea32199ab9b0545d675bab7b9436ad1c3', '\x28b52ffd202e7101003c21646f63747970652068746d6c3e3c7469746c653e536f6f6e20676f6e653c2f7469746c653e3c703e3c2f703e');
INSERT INTO crawld.bodies VALUES (4, '\x59169147e71b149da30f6b3cb7b65b91e0efcbdf6039d417606550786e520ddb', '\x28b52ffd202f7901003c21646f63747970652068746d6c3e3c7469746c653e536f6f6e206d6f7665643c2f7469746c653e3c703e3c2f703e');
INSERT INTO crawld.bodies VALUES (5, '\xfb0559f9e46026c8b75dc90414b4cfff8f93415141b1e587d75f32da81f9045d', '\x28b52ffd20284101003c7469746c653ed6d0cec4b1eacce23c2f7469746c653e3c703ec4e3bac3a3accac0bde73c2f703e');
INSERT INTO crawld.bodies VALUES (6, '\x0ec025f08397f5c0ea9d560449db6f63306c57175a3d7e4f9a587b6d6f4e3f3a', '\x28b52ffd20294901003c21646f63747970652068746d6c3e3c7469746c653e53616d653c2f7469746c653e3c703e3c2f703e');
INSERT INTO crawld.bodies VALUES (7, '\x648687a22424a958da1cdeb66dc5f71efeb88efc6dcd037a4078ff928ee148ab', '\x28b52ffd20284101003c21646f63747970652068746d6c3e3c7469746c653e54776f3c2f7469746c653e3c703e3c2f703e');
INSERT INTO crawld.bodies VALUES (8, '\xaa45356201b3686c936d14e9d6df8862afbfb07ca084bb1f9d9e46ec5eebde3b', '\x28b52ffd20308101003c21646f63747970652068746d6c3e3c7469746c653e4120706167653c2f7469746c653e3c703e41667465723c2f703e');
INSERT INTO crawld.bodies VALUES (10, '\xd59ab52f5afb05db887f1f488aac6d8987c7a6b8f4dac1e06bb79451d78cd9e8', '\x28b52ffd20284101003c21646f63747970652068746d6c3e3c7469746c653e4e65773c2f7469746c653e3c703e3c2f703e');
INSERT INTO crawld.format VALUES (1);
INSERT INTO crawld.hosts VALUES ('127.0.0.77', 1798187927.2537658, 0.01, 0, 0, 0, 0, 0, 0, NULL, false, NULL, NULL, NULL, NULL);
INSERT INTO crawld.inputs VALUES (1, 2, 1099511627777, '["http://127.0.0.77:18477/gbk","甲"]', NULL);
INSERT INTO crawld.inputs VALUES (1, 3, NULL, '["nonsense","乙"]', 'not an http or https URL');
INSERT INTO crawld.jars VALUES (1, '127.0.0.77', '[["visitor","7","127.0.0.77","/",true,false,null]]');
INSERT INTO crawld.jobs VALUES (1, 'docs', '{"delay": 0.01, "retry_wait": 0.01, "backoff": 0.01, "retries": 1, "keep_history": "none"}', '{"delay": 0.01, "retry_wait": 0.01, "backoff": 0.01, "retries": 1, "keep_history": "none"}', '[]', '["http://127.0.0.77:18477"]', false, false, true, 3, 2, false, NULL, NULL, '[]', 0, false, false, NULL, 0, 2, NULL, NULL);
INSERT INTO crawld.jobs VALUES (2, 'list', '{"max_depth": 0, "delay": 0, "retry_wait": 0.01, "backoff": 0.01, "keep_bodies": false}', '{"max_depth": 0, "delay": 0, "retry_wait": 0.01, "backoff": 0.01, "keep_bodies": false}', '[]', '["http://127.0.0.77:18477"]', false, false, false, 1, 1, false, NULL, NULL, '[]', 0, false, false, NULL, 0, 1, NULL, NULL);
INSERT INTO crawld.log VALUES (1, 1, 1, 1, 'http://127.0.0.77:18477/', 1798187926.8683484, 'new', NULL, NULL);
INSERT INTO crawld.log VALUES (2, 1, 1, 1, 'http://127.0.0.77:18477/edited', 1798187926.8991559, 'new', NULL, NULL);
INSERT INTO crawld.log VALUES (3, 1, 1, 1, 'http://127.0.0.77:18477/gone', 1798187926.9163036, 'new', NULL, NULL);
INSERT INTO crawld.log VALUES (4, 1, 1, 1, 'http://127.0.0.77:18477/moved', 1798187926.9273682, 'new', NULL, NULL);
INSERT INTO crawld.log VALUES (5, 1, 1, 1, 'http://127.0.0.77:18477/gbk', 1798187926.9535055, 'new', NULL, NULL);
INSERT INTO crawld.log VALUES (6, 1, 1, 1, 'http://127.0.0.77:18477/same', 1798187926.9648378, 'new', NULL, NULL);
INSERT INTO crawld.log VALUES (7, 1, 1, 1, 'http://127.0.0.77:18477/list?page=2', 1798187926.9756956, 'new', NULL, NULL);
INSERT INTO crawld.log VALUES (8, 1, 1, 2, 'http://127.0.0.77:18477/edited', 1798187927.085879, 'changed', NULL, NULL);
INSERT INTO crawld.log VALUES (9, 1, 1, 2, 'http://127.0.0.77:18477/moved', 1798187927.146826, 'moved', 'http://127.0.0.77:18477/new', NULL);
INSERT INTO crawld.log VALUES (10, 1, 1, 2, 'http://127.0.0.77:18477/new', 1798187927.25536, 'new', NULL, NULL);
INSERT INTO crawld.log VALUES (11, 1, 1, 2, 'http://127.0.0.77:18477/gone', 1798187927.286507, 'gone', NULL, NULL);
INSERT INTO crawld.log VALUES (12, 2, 2, 1, 'http://127.0.0.77:18477/gbk', 1798187929.6270192, 'new', NULL, NULL);
INSERT INTO crawld.meta VALUES ('crawl_options', '{"processes": 1}');
INSERT INTO crawld.meta VALUES ('id', '"2e95f5a8543d47918b6ab320f05cfc83"');
INSERT INTO crawld.meta VALUES ('politeness', '"host"');
INSERT INTO crawld.meta VALUES ('session', '{"stage": "stopped", "barren": 0}');
INSERT INTO crawld.roots VALUES (1, '127.0.0.77', '/');
INSERT INTO crawld.roots VALUES (2, '127.0.0.77', '/');
INSERT INTO crawld.run_counts VALUES (1, 1, 'bytes', 512);
INSERT INTO crawld.run_counts VALUES (1, 1, 'failed', 1);
INSERT INTO crawld.run_counts VALUES (1, 1, 'new', 7);
INSERT INTO crawld.run_counts VALUES (1, 1, 'ok', 7);
INSERT INTO crawld.run_counts VALUES (1, 1, 'requests', 9);
INSERT INTO crawld.run_counts VALUES (1, 1, 'skipped', 1);
INSERT INTO crawld.run_counts VALUES (1, 2, 'bytes', 458);
INSERT INTO crawld.run_counts VALUES (1, 2, 'changed', 1);
INSERT INTO crawld.run_counts VALUES (1, 2, 'failed', 1);
INSERT INTO crawld.run_counts VALUES (1, 2, 'gone', 1);
INSERT INTO crawld.run_counts VALUES (1, 2, 'moved', 1);
INSERT INTO crawld.run_counts VALUES (1, 2, 'new', 1);
INSERT INTO crawld.run_counts VALUES (1, 2, 'ok', 6);
INSERT INTO crawld.run_counts VALUES (1, 2, 'redirect', 1);
INSERT INTO crawld.run_counts VALUES (1, 2, 'requests', 10);
INSERT INTO crawld.run_counts VALUES (1, 2, 'skipped', 1);
INSERT INTO crawld.run_counts VALUES (1, 2, 'unchanged', 4);
INSERT INTO crawld.run_counts VALUES (2, 1, 'bytes', 40);
INSERT INTO crawld.run_counts VALUES (2, 1, 'new', 1);
INSERT INTO crawld.run_counts VALUES (2, 1, 'ok', 1);
INSERT INTO crawld.run_counts VALUES (2, 1, 'requests', 1);
INSERT INTO crawld.runs VALUES (1, 1, true, 1798187926.8132057, 'closing', 0, 0, NULL, 1798187926.9863853, 1798187926.9973962);
INSERT INTO crawld.runs VALUES (1, 2, true, 1798187927.0252402, 'closing', 0, 0, NULL, 1798187927.25536, 1798187927.2923684);
INSERT INTO crawld.runs VALUES (1, 3, false, 1798187929.6483138, 'links', 0, 6, NULL, NULL, NULL);
INSERT INTO crawld.runs VALUES (2, 1, true, 1798187929.2848067, 'closing', 0, 0, NULL, 1798187929.6270192, 1798187929.6287117);
INSERT INTO crawld.series VALUES ('jobs', 2);
INSERT INTO crawld.series VALUES ('log', 12);
INSERT INTO crawld.series VALUES ('sites', 2);
INSERT INTO crawld.series VALUES ('sources', 1);
INSERT INTO crawld.series VALUES ('urls.1', 11);
INSERT INTO crawld.series VALUES ('urls.2', 1);
INSERT INTO crawld.sites VALUES (1, 1, '127.0.0.77', 'http://127.0.0.77:18477', '127.0.0.77', true, 0, 0, 0, 0, NULL, NULL);
INSERT INTO crawld.sites VALUES (2, 2, '127.0.0.77', 'http://127.0.0.77:18477', '127.0.0.77', true, 0, 0, 0, 0, NULL, NULL);
INSERT INTO crawld.sources VALUES (1, 2, 'stdin-bdb9bd6f40508a9f', 2, 'bdb9bd6f40508a9f55ec0f18fffbee07347baf0b114b1ddbebb395a1ac1ef0f4', NULL, '["url", "name"]', 2, 3, 1, true, true);
INSERT INTO crawld.tallies VALUES (1, 2, 'failed', 'http_500', 0, 1);
INSERT INTO crawld.tallies VALUES (1, 2, 'gone', 'http_410', 0, 1);
INSERT INTO crawld.tallies VALUES (1, 2, 'ok', '', 1, 6);
INSERT INTO crawld.tallies VALUES (1, 2, 'redirect', '', 0, 1);
INSERT INTO crawld.tallies VALUES (1, 2, 'skipped', 'robots', 0, 1);
INSERT INTO crawld.tallies VALUES (1, 3, 'queued', '', 0, 1);
INSERT INTO crawld.tallies VALUES (2, 1, 'ok', '', 1, 1);
INSERT INTO crawld.urls VALUES (1, 1, 'http://127.0.0.77:18477/', 0, 2, 'ok', 2, NULL, false, NULL, 0, 1, NULL, NULL, NULL, NULL, 200, 1798187927.0692425, NULL, 1, 1, 1798187927.0692425, '\x73a3ce281a5851f45822561ff78f23d32081c89e00a772cdbf69e5dccabd16c9', NULL, NULL, 0, 1798187926.8683484, NULL, NULL, 1, 7368687863);
INSERT INTO crawld.urls VALUES (2, 1, 'http://127.0.0.77:18477/edited', 1, 2, 'ok', 0, 1, false, NULL, 0, 1, NULL, NULL, NULL, NULL, 200, 1798187927.085879, NULL, 8, 8, 1798187927.085879, '\xaa45356201b3686c936d14e9d6df8862afbfb07ca084bb1f9d9e46ec5eebde3b', NULL, NULL, 0, 1798187927.085879, NULL, NULL, 1, 6799637903);
INSERT INTO crawld.urls VALUES (3, 1, 'http://127.0.0.77:18477/gone', 1, 2, 'gone', 0, 1, false, NULL, 0, 1, NULL, NULL, 'http_410', 'HTTP 410 Gone', 410, 1798187927.1108234, NULL, 3, NULL, 1798187926.9163036, NULL, NULL, NULL, 1, 1798187927.286507, NULL, NULL, 1, 6954616834);
INSERT INTO crawld.urls VALUES (4, 1, 'http://127.0.0.77:18477/moved', 1, 2, 'redirect', 0, 1, false, NULL, 0, 1, NULL, NULL, NULL, NULL, 301, 1798187927.146826, 10, 9, NULL, 1798187926.9273682, NULL, NULL, NULL, 0, 1798187927.146826, NULL, NULL, 1, 5079844481);
INSERT INTO crawld.urls VALUES (5, 1, 'http://127.0.0.77:18477/gbk', 1, 2, 'ok', 0, 1, false, NULL, 0, 1, NULL, NULL, NULL, NULL, 200, 1798187927.146826, NULL, 5, 5, 1798187927.146826, '\xfb0559f9e46026c8b75dc90414b4cfff8f93415141b1e587d75f32da81f9045d', NULL, NULL, 0, 1798187926.9535055, NULL, NULL, 1, 4986198918);
INSERT INTO crawld.urls VALUES (6, 1, 'http://127.0.0.77:18477/failing', 1, 2, 'failed', 0, 1, false, NULL, 0, 2, NULL, NULL, 'http_500', 'HTTP 500 Internal Server Error', 500, 1798187927.25536, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 1, 6362442314);
INSERT INTO crawld.urls VALUES (7, 1, 'http://127.0.0.77:18477/secret', 1, 2, 'skipped', 0, 1, false, NULL, 0, 0, NULL, NULL, 'robots', 'robots.txt says Disallow: /secret', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 1, 4481775883);
INSERT INTO crawld.urls VALUES (8, 1, 'http://127.0.0.77:18477/same', 1, 2, 'ok', 0, 1, false, NULL, 0, 1, NULL, NULL, NULL, NULL, 200, 1798187927.2218025, NULL, 6, 6, 1798187927.2218025, '\x0ec025f08397f5c0ea9d560449db6f63306c57175a3d7e4f9a587b6d6f4e3f3a', '"1"', NULL, 0, 1798187926.9648378, NULL, NULL, 1, 5910803971);
INSERT INTO crawld.urls VALUES (9, 1, 'http://127.0.0.77:18477/list?page=2', 1, 2, 'ok', 0, 1, false, NULL, 0, 1, NULL, NULL, NULL, NULL, 200, 1798187927.2218025, NULL, 7, 7, 1798187927.2218025, '\x648687a22424a958da1cdeb66dc5f71efeb88efc6dcd037a4078ff928ee148ab', NULL, NULL, 0, 1798187926.9756956, NULL, NULL, 1, 7529925751);
INSERT INTO crawld.urls VALUES (10, 1, 'http://127.0.0.77:18477/new', 1, 2, 'ok', 0, 4, false, NULL, 1, 1, NULL, NULL, NULL, NULL, 200, 1798187927.25536, NULL, 10, 10, 1798187927.25536, '\xd59ab52f5afb05db887f1f488aac6d8987c7a6b8f4dac1e06bb79451d78cd9e8', NULL, NULL, 0, 1798187927.25536, NULL, NULL, 1, 6402779777);
INSERT INTO crawld.urls VALUES (11, 1, 'http://127.0.0.77:18477/queued', 0, 3, 'queued', 2, NULL, false, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, 1, 4757984959);
INSERT INTO crawld.urls VALUES (1099511627777, 2, 'http://127.0.0.77:18477/gbk', 0, 1, 'ok', 2, NULL, false, NULL, 0, 1, NULL, NULL, NULL, NULL, 200, 1798187929.6270192, NULL, 12, 12, 1798187929.6270192, '\xfb0559f9e46026c8b75dc90414b4cfff8f93415141b1e587d75f32da81f9045d', NULL, NULL, 0, 1798187929.6270192, NULL, NULL, 2, 9281166214);
ALTER TABLE ONLY crawld.answers
    ADD CONSTRAINT answers_pkey PRIMARY KEY (seq, site);
ALTER TABLE ONLY crawld.bodies
    ADD CONSTRAINT bodies_digest_key UNIQUE (digest);
ALTER TABLE ONLY crawld.bodies
    ADD CONSTRAINT bodies_pkey PRIMARY KEY (id, digest);
ALTER TABLE ONLY crawld.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (job, name);
ALTER TABLE ONLY crawld.families
    ADD CONSTRAINT families_pkey PRIMARY KEY (job, family);
ALTER TABLE ONLY crawld.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY crawld.inputs
    ADD CONSTRAINT inputs_pkey PRIMARY KEY (source, line);
ALTER TABLE ONLY crawld.jars
    ADD CONSTRAINT jars_pkey PRIMARY KEY (job, domain);
ALTER TABLE ONLY crawld.jobs
    ADD CONSTRAINT jobs_name_key UNIQUE (name);
ALTER TABLE ONLY crawld.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.log
    ADD CONSTRAINT log_pkey PRIMARY KEY (seq, site);
ALTER TABLE ONLY crawld.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (job, mark);
ALTER TABLE ONLY crawld.meta
    ADD CONSTRAINT meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY crawld.nodes
    ADD CONSTRAINT nodes_name_key UNIQUE (name);
ALTER TABLE ONLY crawld.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.run_counts
    ADD CONSTRAINT run_counts_pkey PRIMARY KEY (job, run, name);
ALTER TABLE ONLY crawld.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (job, number);
ALTER TABLE ONLY crawld.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (name);
ALTER TABLE ONLY crawld.sites
    ADD CONSTRAINT sites_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (job, run, outcome, reason, has_copy);
ALTER TABLE ONLY crawld.urls
    ADD CONSTRAINT urls_pkey PRIMARY KEY (id, site);
CREATE INDEX answers_by_body ON crawld.answers USING btree (body) WHERE (body IS NOT NULL);
CREATE INDEX answers_by_url ON crawld.answers USING btree (url);
CREATE INDEX attempts_by_url ON crawld.attempts USING btree (url);
CREATE INDEX hosts_by_due ON crawld.hosts USING btree (due);
CREATE INDEX hosts_leased ON crawld.hosts USING btree (node) WHERE (node IS NOT NULL);
CREATE INDEX hosts_paused ON crawld.hosts USING btree (name) WHERE paused;
CREATE INDEX log_by_change ON crawld.log USING btree (job, run, change, seq) WHERE (change <> 'new'::text);
CREATE INDEX log_by_run ON crawld.log USING btree (job, run, seq);
CREATE UNIQUE INDEX roots_by_name ON crawld.roots USING btree (job, name, md5(prefix));
CREATE INDEX sites_by_name ON crawld.sites USING btree (job, hostname);
CREATE INDEX sites_troubled ON crawld.sites USING btree (job, run) WHERE (failures > 0);
CREATE INDEX urls_by_fingerprint ON crawld.urls USING btree (fingerprint);
CREATE INDEX urls_ready ON crawld.urls USING btree (job, site, depth, attempts, id) WHERE ((outcome = 'queued'::text) AND (due IS NULL));
CREATE INDEX urls_retrying ON crawld.urls USING btree (due) WHERE (due IS NOT NULL);
