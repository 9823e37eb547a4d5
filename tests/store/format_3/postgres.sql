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
    view_digest bytea,
    noindex boolean,
    nofollow boolean,
    body bigint,
    links bytea,
    is_pinned boolean,
    checksum bigint,
    canonical text COLLATE pg_catalog."C",
    fields text COLLATE pg_catalog."C",
    problem text COLLATE pg_catalog."C",
    assets bytea,
    rendering bytea,
    edits bytea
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
    compressed bytea NOT NULL,
    base bigint DEFAULT 0,
    height bigint DEFAULT 0
);
ALTER TABLE ONLY crawld.bodies ALTER COLUMN compressed SET STORAGE EXTERNAL;
CREATE TABLE crawld.counters (
    job bigint NOT NULL,
    run bigint NOT NULL,
    outcome text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    has_copy bigint NOT NULL,
    n bigint NOT NULL,
    part bigint DEFAULT 0 NOT NULL
);
CREATE TABLE crawld.cursors (
    job bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    seq bigint,
    state text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.families (
    job bigint NOT NULL,
    family bigint NOT NULL,
    repetitive bigint,
    novel bigint
);
CREATE TABLE crawld.firings (
    job bigint NOT NULL,
    run bigint NOT NULL,
    seq bigint NOT NULL,
    key bigint NOT NULL,
    place bigint,
    at double precision,
    rule text COLLATE pg_catalog."C",
    event text COLLATE pg_catalog."C",
    url text COLLATE pg_catalog."C",
    title text COLLATE pg_catalog."C",
    text text COLLATE pg_catalog."C",
    before text COLLATE pg_catalog."C",
    item text COLLATE pg_catalog."C"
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
    backoff_total double precision,
    forbidden bigint,
    forbidden_backoffs bigint,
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
    problem text COLLATE pg_catalog."C",
    place text COLLATE pg_catalog."C",
    seq bigint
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
    probe_origins text COLLATE pg_catalog."C",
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
    leader bigint,
    output_node text COLLATE pg_catalog."C",
    variant bigint,
    variant_digest bigint,
    narrowed boolean,
    scope_loss text COLLATE pg_catalog."C",
    software text COLLATE pg_catalog."C",
    seed_file_problem text COLLATE pg_catalog."C",
    has_pending_links boolean,
    first_name text COLLATE pg_catalog."C",
    is_behind boolean DEFAULT false,
    swept_seq bigint DEFAULT 0,
    login_tries bigint DEFAULT 0,
    login_problem text,
    login_refused boolean DEFAULT false,
    placeholders text DEFAULT '[]'::text,
    credential_origins text DEFAULT 'null'::text,
    output_errors text DEFAULT '{}'::text,
    rendered_kinds text DEFAULT '{}'::text,
    compacted_seq bigint DEFAULT 0,
    feeds text DEFAULT '[]'::text,
    former_rules text DEFAULT '[]'::text,
    warned text DEFAULT '{}'::text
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
    reason text COLLATE pg_catalog."C",
    exchange bytea
);
CREATE SEQUENCE crawld.log_seq
    START WITH 0
    INCREMENT BY 1
    MINVALUE 0
    NO MAXVALUE
    CACHE 1;
CREATE TABLE crawld.manifests (
    job bigint NOT NULL,
    run bigint NOT NULL,
    first_id bigint,
    last_id bigint NOT NULL,
    compressed bytea
);
CREATE TABLE crawld.meta (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE crawld.moves (
    job bigint NOT NULL,
    run bigint NOT NULL,
    old_url bigint NOT NULL,
    new_url bigint
);
CREATE TABLE crawld.news (
    xid bigint DEFAULT txid_current() NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    sender bigint NOT NULL,
    topics text[] NOT NULL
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
    attempts bigint,
    not_before double precision DEFAULT 0,
    seqs text DEFAULT '[]'::text
);
CREATE TABLE crawld.pending_changes (
    url bigint NOT NULL,
    job bigint,
    site bigint,
    kind text COLLATE pg_catalog."C",
    since double precision,
    run bigint,
    sightings bigint,
    is_fresh boolean,
    is_held boolean,
    similarity_hash bigint,
    former bigint,
    own bigint,
    loss_group bigint,
    response bigint,
    digest bytea,
    etag text COLLATE pg_catalog."C",
    last_modified text COLLATE pg_catalog."C",
    former_target bigint,
    overlap bytea,
    content_hash bytea
);
CREATE TABLE crawld.pending_links (
    id bigint NOT NULL,
    job bigint,
    page bigint,
    kind text COLLATE pg_catalog."C",
    compressed bytea
);
CREATE TABLE crawld.polls (
    job bigint NOT NULL,
    key bigint NOT NULL,
    at double precision,
    problem text COLLATE pg_catalog."C",
    watched bytea
);
CREATE TABLE crawld.roots (
    job bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    prefix text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE crawld.rule_states (
    job bigint NOT NULL,
    rule bigint NOT NULL,
    subject bigint NOT NULL,
    facts text COLLATE pg_catalog."C",
    flag text COLLATE pg_catalog."C",
    absent_since bigint
);
CREATE TABLE crawld.run_counts (
    job bigint NOT NULL,
    run bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    n bigint NOT NULL,
    part bigint DEFAULT 0 NOT NULL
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
    finished_at double precision,
    known_sites bigint,
    warnings text COLLATE pg_catalog."C",
    hints text COLLATE pg_catalog."C",
    spent double precision DEFAULT 0,
    digest text DEFAULT '{}'::text,
    rules text DEFAULT '{}'::text,
    by_poll boolean DEFAULT false,
    oldest_at double precision,
    awaited text DEFAULT '[]'::text,
    untold text DEFAULT '[]'::text,
    told text DEFAULT '[]'::text
);
CREATE TABLE crawld.series (
    name text NOT NULL COLLATE pg_catalog."C",
    value bigint NOT NULL
);
CREATE TABLE crawld.sitemaps (
    url bigint NOT NULL,
    job bigint,
    at double precision,
    compressed bytea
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
    detail text COLLATE pg_catalog."C",
    bad_streaks bigint,
    health text COLLATE pg_catalog."C",
    subhost bigint,
    robots bytea,
    list_start text COLLATE pg_catalog."C"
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
    remote boolean,
    replaced_at double precision,
    run bigint,
    seed_format text COLLATE pg_catalog."C",
    seed_encoding text COLLATE pg_catalog."C",
    remark text COLLATE pg_catalog."C"
);
CREATE TABLE crawld.text_hashes (
    job bigint NOT NULL,
    text_hash bigint NOT NULL,
    run bigint
);
CREATE TABLE crawld.trusts (
    site bigint NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    job bigint NOT NULL,
    is_lost boolean,
    caught_run bigint,
    pages bigint,
    examples text COLLATE pg_catalog."C",
    nights bigint,
    changes bigint,
    spare bigint,
    audited_run bigint,
    reread_run bigint,
    judged_run bigint
);
CREATE TABLE crawld.undelivered (
    job bigint NOT NULL,
    output text NOT NULL COLLATE pg_catalog."C",
    url bigint NOT NULL,
    change text COLLATE pg_catalog."C"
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
    response bigint,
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
    fingerprint bigint,
    variant bigint DEFAULT 0,
    traits bigint DEFAULT 0,
    matched bigint,
    pending text COLLATE pg_catalog."C",
    handling text COLLATE pg_catalog."C",
    priority bigint DEFAULT 0,
    asset boolean DEFAULT false,
    stale_since double precision,
    subject text COLLATE pg_catalog."C",
    content_hash bytea,
    lastmod double precision,
    decided_seq bigint
)
WITH (autovacuum_vacuum_scale_factor='0.02');
COPY crawld.answers (seq, site, url, run, outcome, fetched_at, status, headers, content_type, encoding, title, description, size, digest, view_digest, noindex, nofollow, body, links, is_pinned, checksum, canonical, fields, problem, assets, rendering, edits) FROM stdin;
1	1	1	1	ok	1799026892.3011181	200	[["Content-Length","163"],["Content-Type","text/html"]]	text/html	utf-8	A page	\N	163	\\x608c1bc7dac3b357843e8062256552c33c05b28ec20f11a5587680bb259dc6aa	\N	f	f	1	\\x28b52ffd2490dd0100c402687474703a2f2f3132372e302e302e37373a31383437372f6564697465640a67626b6f6c64646561676f6e65040040d9032ce3e73216a0720230e5c5bb	f	238567767		\N	\N	\N	\N	\N
2	1	3	1	ok	1799026892.357502	200	[["Content-Length","45"],["Content-Type","text/html"]]	text/html	gbk	中文	\N	45	\\x53867be607f2b969ceeae7e7dc48d3675d367227e1eea084ee8dde9dede7dadc	\N	f	f	2	\N	f	3006609762		\N	\N	\N	\N	\N
3	1	4	1	redirect	1799026892.357502	301	[["Content-Length","0"],["Content-Type","text/html"],["Location","/gbk"]]	\N	\N	\N	\N	0	\N	\N	f	f	\N	\N	f	3261621773	\N	\N	\N	\N	\N	\N
4	1	6	1	ok	1799026892.357502	200	[["Content-Length","46"],["Content-Type","text/html"]]	text/html	utf-8	Soon gone	\N	46	\\x9ae3ef1958ce1525ff38959b8f980deea32199ab9b0545d675bab7b9436ad1c3	\N	f	f	4	\N	f	3967420604		\N	\N	\N	\N	\N
5	1	2	1	ok	1799026892.4055743	200	[["Content-Length","2947"],["Content-Type","text/html"]]	text/html	utf-8	Edited	\N	2947	\\xd47ab623b69686039b44263d26d71cdcf5018dc170cbe85308bba3079b5118fd	\N	f	f	5	\N	f	2563609443		\N	\N	\N	\N	\N
6	1	2	2	ok	1799026892.7586734	200	[["Content-Length","2946"],["Content-Type","text/html"]]	text/html	utf-8	Edited	\N	2946	\\xa1fb13007c4fc59614c5cca74450e43885e42f80d24272fecf36bdce5ce911e0	\N	f	f	6	\N	f	3547388334		\N	\N	\N	\N	\\x9193cf000096ab17121e31c001
9	2	1099511627777	1	ok	1799026893.6078787	200	[["Content-Length","45"],["Content-Type","text/html"]]	text/html	gbk	中文	\N	45	\\x53867be607f2b969ceeae7e7dc48d3675d367227e1eea084ee8dde9dede7dadc	\N	f	f	2	\N	f	3006609762		\N	\N	\N	\N	\N
10	3	2199023255553	1	ok	1799026893.6383655	200	[["Content-Length","207"],["Content-Type","text/html"]]	text/html	utf-8	Shop	\N	207	\\x9065cc7ecd495cfb903ae1a4325bddb830826988abfaeaf7150d59d0e1bb05dc	\N	f	f	10	\\x28b52ffd24b99d01004402687474703a2f2f3132372e302e302e37373a31383437372f73686f702f300a313233343505004014201e101910c5e2564e29de37f1	f	572706978		\N	\N	\N	\N	\N
11	3	2199023255555	1	ok	1799026893.6438992	200	[["Content-Length","52"],["Content-Type","text/html"]]	text/html	utf-8	qc	\N	52	\\xf2607d5d4505e437c51baeffb4f600ecf4e65828f0e6f8dd5b5f5205166625ba	\N	f	f	11	\N	f	1213465364		\N	\N	\N	\N	\N
12	3	2199023255554	1	ok	1799026893.6438992	200	[["Content-Length","52"],["Content-Type","text/html"]]	text/html	utf-8	qb	\N	52	\\x8e80718358012a52cff3f29e5f556d05458d441b00747f944e462ff947bd8209	\N	f	f	12	\N	f	3294047510		\N	\N	\N	\N	\N
13	3	2199023255556	1	ok	1799026893.6438992	200	[["Content-Length","52"],["Content-Type","text/html"]]	text/html	utf-8	qd	\N	52	\\xf2b57606be7e0296b596735d367ad7691d6ac352edbb7d28b2e8157461227e5b	\N	f	f	13	\N	f	398994198		\N	\N	\N	\N	\N
14	3	2199023255557	1	ok	1799026893.6438992	200	[["Content-Length","52"],["Content-Type","text/html"]]	text/html	utf-8	qk	\N	52	\\x509e133a147d9f1cc86098ffc6e004268ca8afffec67d23eaf9e3c9f58656985	\N	f	f	14	\N	f	3447718232		\N	\N	\N	\N	\N
15	3	2199023255558	1	ok	1799026893.6438992	200	[["Content-Length","52"],["Content-Type","text/html"]]	text/html	utf-8	qp	\N	52	\\x1448ff79d4be0a97d9609df737e0d34381aa20f61ad49269ed02e95db294ecf0	\N	f	f	15	\N	f	4088093825		\N	\N	\N	\N	\N
16	3	2199023255559	1	ok	1799026893.6438992	200	[["Content-Length","52"],["Content-Type","text/html"]]	text/html	utf-8	qq	\N	52	\\x1fcc3e0ad763f94ac2a4a6d81f3e73a7c18bc18dd57c4be1415708c79281fb8e	\N	f	f	16	\N	f	118097539		\N	\N	\N	\N	\N
\.
COPY crawld.attempts (url, site, run, at, status, reason, detail) FROM stdin;
5	1	1	1799026892.357502	404	http_404	HTTP 404 Not Found
5	1	2	1799026892.7586734	404	http_404	HTTP 404 Not Found
6	1	2	1799026892.7586734	404	http_404	HTTP 404 Not Found
2199023255554	3	2	1799026893.6640093	404	http_404	HTTP 404 Not Found
2199023255555	3	2	1799026893.6640093	404	http_404	HTTP 404 Not Found
2199023255556	3	2	1799026893.6640093	404	http_404	HTTP 404 Not Found
2199023255557	3	2	1799026893.6640093	404	http_404	HTTP 404 Not Found
2199023255558	3	2	1799026893.6640093	404	http_404	HTTP 404 Not Found
2199023255559	3	2	1799026893.6640093	404	http_404	HTTP 404 Not Found
\.
COPY crawld.bodies (id, digest, compressed, base, height) FROM stdin;
1	\\x608c1bc7dac3b357843e8062256552c33c05b28ec20f11a5587680bb259dc6aa	\\x28b52ffd20a3b50200b284101790b56d2b6309b5e92022966bdb5da7ae5172a2d17f890157cbe4557725c2a45d5268b1e81be9ad08c60187e421db219fdd4d3219f0dba80ff7e843ce812e960617060060233bbf01e8a1930ef48ccfc0a613	0	0
2	\\x53867be607f2b969ceeae7e7dc48d3675d367227e1eea084ee8dde9dede7dadc	\\x28b52ffd202d55010034023c6d65746120636861727365743d67626b3e3c7469746c653ed6d0cec43c2fd2b3c3e601007f2b4e	0	0
4	\\x9ae3ef1958ce1525ff38959b8f980deea32199ab9b0545d675bab7b9436ad1c3	\\x28b52ffd202e7101003c21646f63747970652068746d6c3e3c7469746c653e536f6f6e20676f6e653c2f7469746c653e3c703e3c2f703e	0	0
5	\\xd47ab623b69686039b44263d26d71cdcf5018dc170cbe85308bba3079b5118fd	\\x28b52ffd60830a7d0000383132303c2f623e0100792b9c0f81	6	0
6	\\xa1fb13007c4fc59614c5cca74450e43885e42f80d24272fecf36bdce5ce911e0	\\x28b52ffd60820a8527003a8f2c0f19a02795c660df85884d8090336b52ace2131d7964310eaa460de800e900ea00bbcd9acd92cd8ecd8acd8a9a0d357b353b6af69ab59aad9a9d9a959a15341b68f66876d0ec346b345b344b342b342b66766685cc06993d991d32bbcc9acc96cc92cc8ecc8ad820f6c40eb18b35b12596c48e58112bc286b01776843dac85adb01476c24a58711b6eef76dc7e6bb7754bb7732bb7626c187b63c7d8c7dad81a4b6367ac8c156f78ef1def5b2fbdf3ca2b6c83edd90edb6dcdb66cc9766cc556d486daab1db5d75a6dd552edd44aada00db4473b68a735daa225daa1155a311b666f76cc3e6bb3354bb3332bb362c3de8e7d6d6b6967e50223204040050e0cd00005050e1c1838200852a09d402b81561c6d38da3bda8fd68eb68e968e768e568e560cda30686fd08e416b83b6062d0dda19b43268c5b461da9b764cfbb4352d4d2bd30aa30d467b463b8c76a335a325a31da315a315451b8af68a7614ed456b455b453b452b452b8876102dd186a1bda11d43fbd0dad0d6d0d2d0ced0cad00aa10d427b423b8476a135a12da125a11da115317b627688d9c5ac89d912b3246647cc8a9815613684d911660fb316662bcc52989d302b6156dc6cb8d9bbd96fd66eb66e966e766e566e568cd930666fcc8e316b63b6c62c8dd919b33266c3b3f7ec78f667eb597a769e15361b6cf66c76d80434b633b6426c83d89ed80eb15d6c4d6c4b6c496c476c456c85a83d513b44eda2d6446d895a12b5236a45d48a501b42ed08b5875a0bb5156a29d44ea895502bae365ced5dedb8daafd6aeb6ae96ae76ae56ae568cda306a6fd48e516ba3b6462d8dda19b5326ac5b5e1dabb765cfbb5752d5d3bd7cab5c26a83d59ed50eabdd6acd6ac96ac76ac56a45d55ed58eaab5aaadda40b547b5836aa75aa3daa25aa25aa15a31b5616a6f6ac7d43eb536b535b534b533b532b5426a83d49ed40ea95d6a4d6a4b6a496a476a456a85a03d413b04ed82d6046d095a12b4236845d08a401b02ed08b4075a0bb415e80542800080000a0a8c81034c000383020e8c42a0c1818101e30101054620c47be235f18e784378efdeefbdf186f7ad5f7ae53d7bcddeb137d47bbd56efd12bf43eaf9037c87bf20e7997d7e42d7949de9157846d10b6276c87b05dd89ab02d614bc27684ad085b116c43b0bd603b82edc1d6826d055b0ab6136c25d88ab30d677b67fbd9dad9d6d9d2d9ced9cad98a611b86ed0ddb316c1fb6366c6bd8d2b09d612bc3566c1bb6bd6dc7b66f5bdbd2b6b3ad6c2bcc3698ed305bb315b30d657b653bcaf6b2b5b2adb2a5b29db295b215641bc8f6c87690ed646b645b644b642b642bc6368ced8ded18dbc7d6c6b6c6368081a8f1850441810422128a88042212d6031046840431e80310f236669a383f9c828380936fa237ee6674736ec24db7c136d526da603673b2a90068d7dc1a59d36a520d52335193692acda461348926a10134cbcfdc997a70a6543423fd324565366590cc14991e138e9931bc9812138d1815668469300be6c01860ea97fa025fbe97f49279f92ed8257559ba2897c525b8fc9604b720ee26fe9406513b5f7feeed5cbff935a7996753972ba9599ec05b9cc5a79b8652a317014d3f774834f2cf5238f366d2ec853223dcb4721148cb335a38d99206be0d21b587230378820e491fa31b7a40cb3ea73a2fce6a6f73df5cc4a62403bb405b6a27ed2fa5a4667a8564b95184c0f0d165eaa50c698dba280f6d04b52f3c7982ad954a6abc5dc5064f	0	1
10	\\x9065cc7ecd495cfb903ae1a4325bddb830826988abfaeaf7150d59d0e1bb05dc	\\x28b52ffd20cffd02005205131980a96de090f57b3ed8c7c5df308121870ae0bf2d0292d264b877ecc8aace10068200e0d891559d496c359799420239cbf9ad1d594855519861b8bd7d350f87a917fd4baab3e0361aa1e87806006011b01c581858847aa2c2879207	0	0
11	\\xf2607d5d4505e437c51baeffb4f600ecf4e65828f0e6f8dd5b5f5205166625ba	\\x28b52ffd2034a101003c21646f63747970652068746d6c3e3c7469746c653e71633c2f7469746c653e3c703e416c6c2061626f75742071632e3c2f703e	0	0
12	\\x8e80718358012a52cff3f29e5f556d05458d441b00747f944e462ff947bd8209	\\x28b52ffd2034a101003c21646f63747970652068746d6c3e3c7469746c653e71623c2f7469746c653e3c703e416c6c2061626f75742071622e3c2f703e	0	0
13	\\xf2b57606be7e0296b596735d367ad7691d6ac352edbb7d28b2e8157461227e5b	\\x28b52ffd2034a101003c21646f63747970652068746d6c3e3c7469746c653e71643c2f7469746c653e3c703e416c6c2061626f75742071642e3c2f703e	0	0
14	\\x509e133a147d9f1cc86098ffc6e004268ca8afffec67d23eaf9e3c9f58656985	\\x28b52ffd2034a101003c21646f63747970652068746d6c3e3c7469746c653e716b3c2f7469746c653e3c703e416c6c2061626f757420716b2e3c2f703e	0	0
15	\\x1448ff79d4be0a97d9609df737e0d34381aa20f61ad49269ed02e95db294ecf0	\\x28b52ffd2034a101003c21646f63747970652068746d6c3e3c7469746c653e71703c2f7469746c653e3c703e416c6c2061626f75742071702e3c2f703e	0	0
16	\\x1fcc3e0ad763f94ac2a4a6d81f3e73a7c18bc18dd57c4be1415708c79281fb8e	\\x28b52ffd2034a101003c21646f63747970652068746d6c3e3c7469746c653e71713c2f7469746c653e3c703e416c6c2061626f75742071712e3c2f703e	0	0
\.
COPY crawld.counters (job, run, outcome, reason, has_copy, n, part) FROM stdin;
1	2	failed	http_404	0	1	0
1	2	gone	http_404	0	1	0
1	2	ok		1	3	0
1	2	redirect		0	1	0
1	3	queued		0	1	0
2	1	ok		1	1	0
3	2	failed	held_back	1	6	0
3	2	ok		1	1	0
\.
COPY crawld.cursors (job, name, seq, state) FROM stdin;
1	alerts	7	{"closed_run": 2, "rules": [30215624496936522], "learning": [], "learnt": 0, "has_pages": true, "is_primed": true}
\.
COPY crawld.families (job, family, repetitive, novel) FROM stdin;
\.
COPY crawld.firings (job, run, seq, key, place, at, rule, event, url, title, text, before, item) FROM stdin;
1	2	6	5609166009465401	0	1799026892.7586734	cheap	below	http://127.0.0.77:18477/edited	Edited	90	120	null
\.
COPY crawld.format (number) FROM stdin;
3
\.
COPY crawld.hosts (name, due, wait, gap, slow, strikes, backoff_total, forbidden, forbidden_backoffs, reason, paused, node, leased_for, wanted_by, wanted_until) FROM stdin;
\.
COPY crawld.inputs (source, line, url, cells, problem, place, seq) FROM stdin;
1	2	1099511627777	["1",0]	\N	\N	8
1	3	\N	["2","nonsense"]	not an http or https URL	\N	8
\.
COPY crawld.jars (job, domain, cookies) FROM stdin;
1	127.0.0.77	[["visitor","7","127.0.0.77","/",true,false,null,false,false,false]]
\.
COPY crawld.jobs (id, name, settings, overrides, listed, probe_origins, declared, deleted, paused, last_run, full_run, run_waiting, schedule, next_run_at, review, reviewed, rescope, widened, cookie_file_digest, pruned_seq, pruned_run, leader, output_node, variant, variant_digest, narrowed, scope_loss, software, seed_file_problem, has_pending_links, first_name, is_behind, swept_seq, login_tries, login_problem, login_refused, placeholders, credential_origins, output_errors, rendered_kinds, compacted_seq, feeds, former_rules, warned) FROM stdin;
1	docs	{"delay": 0, "retry_wait": 0.01, "backoff": 0.01, "extract": {"price": ".price"}, "alerts": [{"name": "cheap", "field": "price", "below": 100}]}	{"delay": 0, "retry_wait": 0.01, "backoff": 0.01, "extract": {"price": ".price"}, "alerts": [{"name": "cheap", "field": "price", "below": 100}]}	[]	["http://127.0.0.77:18477"]	f	f	t	3	2	f	\N	\N	[]	0	f	f	\N	0	2	\N	\N	1	32058	f	\N	[]	\N	f	\N	f	0	0	\N	f	[]	[]	{}	{}	7	[]	[]	{}
2	list	{"max_depth": 0, "delay": 0}	{"max_depth": 0, "delay": 0}	[]	["http://127.0.0.77:18477"]	f	f	f	1	1	f	\N	\N	[]	0	f	f	\N	0	1	\N	\N	0	30971	f	\N	[]	\N	f	\N	f	0	0	\N	f	[]	[]	{}	{}	9	[]	[]	{}
3	shop	{"delay": 0, "retry_wait": 0.01, "backoff": 0.01, "scope": "prefix"}	{"delay": 0, "retry_wait": 0.01, "backoff": 0.01, "scope": "prefix"}	[]	["http://127.0.0.77:18477"]	f	f	f	2	2	f	\N	\N	[]	0	f	f	\N	0	2	\N	\N	0	30971	f	\N	[]	\N	f	\N	f	0	0	\N	f	[]	[]	{}	{}	16	[]	[]	{}
\.
COPY crawld.log (seq, site, job, run, url, at, change, final_url, reason, exchange) FROM stdin;
1	1	1	1	http://127.0.0.77:18477/	1799026892.3011181	new	\N	\N	\N
2	1	1	1	http://127.0.0.77:18477/gbk	1799026892.357502	new	\N	\N	\N
3	1	1	1	http://127.0.0.77:18477/old	1799026892.357502	\N	http://127.0.0.77:18477/gbk	\N	\N
4	1	1	1	http://127.0.0.77:18477/gone	1799026892.357502	new	\N	\N	\N
5	1	1	1	http://127.0.0.77:18477/edited	1799026892.4055743	new	\N	\N	\N
6	1	1	2	http://127.0.0.77:18477/edited	1799026892.7586734	changed	\N	\N	\N
7	1	1	2	http://127.0.0.77:18477/gone	1799026892.7621014	gone	\N	\N	\N
8	2	2	1	http://127.0.0.77:18477/gbk	1799026893.5974846	\N	\N	\N	\N
9	2	2	1	http://127.0.0.77:18477/gbk	1799026893.6078787	new	\N	\N	\N
10	3	3	1	http://127.0.0.77:18477/shop/	1799026893.6383655	new	\N	\N	\N
11	3	3	1	http://127.0.0.77:18477/shop/1	1799026893.6438992	new	\N	\N	\N
12	3	3	1	http://127.0.0.77:18477/shop/0	1799026893.6438992	new	\N	\N	\N
13	3	3	1	http://127.0.0.77:18477/shop/2	1799026893.6438992	new	\N	\N	\N
14	3	3	1	http://127.0.0.77:18477/shop/3	1799026893.6438992	new	\N	\N	\N
15	3	3	1	http://127.0.0.77:18477/shop/4	1799026893.6438992	new	\N	\N	\N
16	3	3	1	http://127.0.0.77:18477/shop/5	1799026893.6438992	new	\N	\N	\N
\.
COPY crawld.manifests (job, run, first_id, last_id, compressed) FROM stdin;
1	1	1	1099511627776	\\x28b52ffd24fe750600328d2d2bb0271d0c65fd1a3bae67a06e6ff2301209a6b03bc9b95336c2e4129b081154dc48077e942c0d44d46e22539929913401938309549910de0b72b7f53abe375c634e1d28bd957941d29b7694413295cc7465b70eeb8b12ff1100cadd367eba00fd2bffefad8db73a4a53838a08a88834499334393fbd9ae333f7ecc0d25bb0300a6631582c081e1e6db5b2f88c824170ba9be8ffdfddf2d2171d0b993eda4a88cdd0d798bec8b1d0556119fd2ca4dc3dcf41396b9021080040a5010de1c29fcbdc819c6deb9082060500071f89787d
1	2	1	1099511627776	\\x28b52ffd641a00ad0600320d2e2ca0291dffc0701b2ff1ea18f7bd85cde0545727ec4e92eec86f4e72db84c81cf03b13060005ae00b23d693205999903131609158ecaa4f0660eb763b0e3fbf25c7bca3ce9adcc6c920e6946db24201999e9ca6f195608fdff8580f2b78ea13a3cff8cfff7d605b28e123549d444a0a6488aa448726e9a35c7f69a2d507a0f94d5580a82c361201171acb5c5d5580a4c3704fafff7b7cc14467dbb44348d38b610fba1d0358510c33aae0dfbe8661f007f0d8450de9cf3100a0040a5010de1c28cd55ca7cdb441dd2d96527443c1c116c001fca94db2
2	1	1099511627777	2199023255552	\\x28b52ffd248ac50300a2081d21b0271d878a0dd55172236914ee912c96c8edc9aeb1b10996564392403022ba9d028187c0d18edd7cb1f9ba09d9ba774425a43261fc4d555c7cc22689163f55ad44932d00572b294b04f3be89305cc7685c95c555f76e48b889dcbb5a8ac95c61b5e7610d5659ccb95298e2d8f6b19ba3d412010025edbad4
3	1	2199023255553	3298534883328	\\x28b52ffd24f0d50400a2081e24a035e9ff60106f24e7bfb0915466b8fd1734226d40568c954db2b4e00aa8aaba32cb44a6ffffc000801061f73fcdc896132e6e8a26a4b9389cbbd8b4819744cd3b57d5b2b91a7797042482569576a5c2e15416727b407a19465e44424ed41cad6a31573b28d6995005669473adcc62dcff27ffd328b1450c0042898102e13fa4805e36e3c6408ad8397e6416831b8ece27308a01280115b302ad
3	2	2199023255553	3298534883328	\\x28b52ffd64b4024d08008690382e9045e9bffe058a9860f0efc2cdee3486b9cbbf32d949de2d25494cda9b24d9cdd2fc8f3978c412c8c1f5adc42d532c0028002f00d53facbe6c8a30aa80c09e751eaa6fae751fdb871532459cf42b718c478e5abe45af6121222e8895672c2d04faa4734238d93ab40ca3d95cb04c73e99a6c9de6a69374753c7b1b85721dcfa6398966733a274c04cf61adb5045802be39eeb713aa7adfe6a94f0c4b0222e23b72f59e1a0f0281463e188b066331e06038f2616f51b677888808e0a0c280425a88957795da599f4f4de36e9650d5378d595b88f2ed56ca3b0e2da3e06f3707f5060d004c208c2b25fc7c50a7707b80076e90f5eefbbc0caa9c4e6cbb25b2ab100b303c0025895eb126
\.
COPY crawld.meta (name, value) FROM stdin;
crawl_options	{"processes": 1}
id	"ce3f8184aa2044899a3d615dcbe0662b"
politeness	"host"
\.
COPY crawld.moves (job, run, old_url, new_url) FROM stdin;
\.
COPY crawld.news (xid, at, sender, topics) FROM stdin;
\.
COPY crawld.nodes (id, name, joined, expires, facts) FROM stdin;
\.
COPY crawld.notices (id, job, channel, run, attempts, not_before, seqs) FROM stdin;
\.
COPY crawld.pending_changes (url, job, site, kind, since, run, sightings, is_fresh, is_held, similarity_hash, former, own, loss_group, response, digest, etag, last_modified, former_target, overlap, content_hash) FROM stdin;
2199023255554	3	3	missing	1799026893.6640093	2	1	f	t	0	2199023255554	0	\N	\N	\N	\N	\N	\N	\N	\N
2199023255555	3	3	missing	1799026893.6640093	2	1	f	t	0	2199023255555	0	\N	\N	\N	\N	\N	\N	\N	\N
2199023255556	3	3	missing	1799026893.6640093	2	1	f	t	0	2199023255556	0	\N	\N	\N	\N	\N	\N	\N	\N
2199023255557	3	3	missing	1799026893.6640093	2	1	f	t	0	2199023255557	0	\N	\N	\N	\N	\N	\N	\N	\N
2199023255558	3	3	missing	1799026893.6640093	2	1	f	t	0	2199023255558	0	\N	\N	\N	\N	\N	\N	\N	\N
2199023255559	3	3	missing	1799026893.6640093	2	1	f	t	0	2199023255559	0	\N	\N	\N	\N	\N	\N	\N	\N
\.
COPY crawld.pending_links (id, job, page, kind, compressed) FROM stdin;
\.
COPY crawld.polls (job, key, at, problem, watched) FROM stdin;
\.
COPY crawld.roots (job, name, prefix) FROM stdin;
1	127.0.0.77	/
2	127.0.0.77	/
3	127.0.0.77	/shop/
\.
COPY crawld.rule_states (job, rule, subject, facts, flag, absent_since) FROM stdin;
1	30215624496936522	44731174311158429	{"number": "90", "text": "90", "had": true}	\N	\N
\.
COPY crawld.run_counts (job, run, name, n, part) FROM stdin;
1	1	bytes	3210	0
1	1	failed	1	0
1	1	new	4	0
1	1	ok	4	0
1	1	redirect	1	0
1	1	requests	6	0
1	2	bytes	3172	0
1	2	changed	1	0
1	2	failed	1	0
1	2	gone	1	0
1	2	ok	3	0
1	2	redirect	1	0
1	2	requests	6	0
1	2	unchanged	2	0
2	1	bad_lines	1	0
2	1	bytes	45	0
2	1	new	1	0
2	1	ok	1	0
2	1	requests	1	0
3	1	bytes	519	0
3	1	new	7	0
3	1	ok	7	0
3	1	requests	7	0
3	2	bytes	261	0
3	2	failed	6	0
3	2	held_back	6	0
3	2	ok	1	0
3	2	requests	7	0
3	2	unchanged	1	0
\.
COPY crawld.runs (job, number, is_full, started_at, phase, swept, budget_base, ending, progress_at, finished_at, known_sites, warnings, hints, spent, digest, rules, by_poll, oldest_at, awaited, untold, told) FROM stdin;
1	1	t	1799026892.1717951	closing	0	0	\N	1799026892.4055743	1799026892.4086287	0	[]	[]	0	{}	{"watch": null, "ignore": null, "ignore_text": null, "drop_params": null, "extract": {"price": ".price"}, "items": null}	f	1799026892.3011181	[]	[]	[]
1	2	t	1799026892.7187808	closing	0	0	\N	1799026892.7586734	1799026892.7645135	1	[]	[]	0	{"shared": [], "own_count": 1, "own": [[6]]}	{"watch": null, "ignore": null, "ignore_text": null, "drop_params": null, "extract": {"price": ".price"}, "items": null}	f	1799026892.7288918	[]	[]	[]
1	3	f	1799026893.6808069	links	0	3	\N	\N	\N	3	[]	[]	0	{}	{}	f	\N	[]	[]	[]
2	1	t	1799026893.5974846	closing	0	0	\N	1799026893.6078787	1799026893.611138	0	[{"code": "seed_file", "count": 1, "examples": ["line 3: not an http or https URL"], "advice": "/tmp/fixture/crawld-state/inputs/stdin-b410a3b01bef9b83 has 1 line without a usable URL. `crawld export --per-input` lists them."}]	[]	0	{}	{"watch": null, "ignore": null, "ignore_text": null, "drop_params": null, "extract": null, "items": null}	f	1799026893.6078787	[]	[]	[]
3	1	t	1799026893.6290553	closing	0	0	\N	1799026893.6438992	1799026893.64636	0	[]	[]	0	{}	{"watch": null, "ignore": null, "ignore_text": null, "drop_params": null, "extract": null, "items": null}	f	1799026893.6383655	[]	[]	[]
3	2	t	1799026893.652899	closing	0	0	\N	1799026893.6640093	1799026893.6695523	3	[{"code": "held_back", "count": 6, "examples": ["http://127.0.0.77:18477/shop/0", "http://127.0.0.77:18477/shop/1", "http://127.0.0.77:18477/shop/2", "http://127.0.0.77:18477/shop/3", "http://127.0.0.77:18477/shop/4"], "advice": "6 pages vanished at once. The good copies stay, and the loss is accepted if it lasts until 2027-01-04 13:41. If it is real, run `crawld accept shop`.", "kind": "missing"}]	[]	0	{}	{"watch": null, "ignore": null, "ignore_text": null, "drop_params": null, "extract": null, "items": null}	f	1799026893.6438992	[]	[]	[]
\.
COPY crawld.series (name, value) FROM stdin;
jobs	3
log	16
sites	3
sources	1
urls.1	7
urls.2	1
urls.3	7
\.
COPY crawld.sitemaps (url, job, at, compressed) FROM stdin;
\.
COPY crawld.sites (id, job, hostname, origin, host, seeded, run, failures, due, wait, given_up, detail, bad_streaks, health, subhost, robots, list_start) FROM stdin;
1	1	127.0.0.77	http://127.0.0.77:18477	127.0.0.77	t	0	0	0	0	\N	\N	0	healthy	0	\N	\N
2	2	127.0.0.77	http://127.0.0.77:18477	127.0.0.77	t	0	0	0	0	\N	\N	0	healthy	0	\N	127.0.0.77
3	3	127.0.0.77	http://127.0.0.77:18477	127.0.0.77	t	0	0	0	0	\N	\N	0	healthy	0	\N	\N
\.
COPY crawld.sources (id, job, path, seed, fingerprint, seed_column, header, width, line, bad, done, remote, replaced_at, run, seed_format, seed_encoding, remark) FROM stdin;
1	2	/tmp/fixture/crawld-state/inputs/stdin-b410a3b01bef9b83	2	b410a3b01bef9b834730da194b1bba16a84fe0322b6afd4e860d468dfa50b7bc	\N	["id", "url"]	2	3	1	t	f	\N	1	\N	\N	\N
\.
COPY crawld.text_hashes (job, text_hash, run) FROM stdin;
\.
COPY crawld.trusts (site, subject, job, is_lost, caught_run, pages, examples, nights, changes, spare, audited_run, reread_run, judged_run) FROM stdin;
\.
COPY crawld.undelivered (job, output, url, change) FROM stdin;
\.
COPY crawld.urls (id, site, url, depth, run, outcome, seed, referrer, sitemap, family, hops, attempts, due, wait, reason, detail, status, tried_at, target, response, version, fetched_at, digest, etag, last_modified, misses, changed_at, revisit_after, hinted_at, job, fingerprint, variant, traits, matched, pending, handling, priority, asset, stale_since, subject, content_hash, lastmod, decided_seq) FROM stdin;
1	1	http://127.0.0.77:18477/	0	2	ok	2	\N	f	\N	0	1	\N	\N	\N	\N	200	1799026892.7288918	\N	1	1	1799026892.7288918	\\x53d0562871a8f71902981b0569fbe4d2f0bab71aad6c82ae0e336be90c33e073	\N	\N	0	1799026892.3011181	\N	\N	1	7368687863	1	0	0	\N	\N	0	f	\N	\N	\\xfa95cb12739edaf2b30dc1fcc2a64b57d396446cd5ff93bd	\N	\N
2	1	http://127.0.0.77:18477/edited	1	2	ok	0	1	f	\N	0	1	\N	\N	\N	\N	200	1799026892.7586734	\N	6	6	1799026892.7586734	\\xfa867560d8a6531e8c7ff0386b0023d1eaa24c424bc25992c5a44488c955b71b	\N	\N	0	1799026892.7586734	\N	\N	1	6799637903	1	0	1	\N	\N	0	f	\N	\N	\\x1e17c186ec0f8ef8f0bb996393561bc3d396446cd5ff93bd	\N	\N
3	1	http://127.0.0.77:18477/gbk	1	2	ok	0	1	f	\N	0	1	\N	\N	\N	\N	200	1799026892.7586734	\N	2	2	1799026892.7586734	\\x7062ea9a99d48395d3e7c175face039ee67152c1a98f7c3afdac37c54b4defc3	\N	\N	0	1799026892.357502	\N	\N	1	4986198918	1	0	0	\N	\N	0	f	\N	\N	\\x2ca2a2615bf910e0f3719fd5f53ffa28d396446cd5ff93bd	\N	\N
4	1	http://127.0.0.77:18477/old	1	2	redirect	0	1	f	\N	0	1	\N	\N	\N	\N	301	1799026892.7586734	3	3	\N	\N	\N	\N	\N	0	\N	\N	\N	1	4984683041	0	0	\N	\N	\N	0	f	\N	\N	\N	\N	\N
5	1	http://127.0.0.77:18477/dead	1	2	failed	0	1	f	\N	0	1	\N	\N	http_404	HTTP 404 Not Found	404	1799026892.7586734	\N	\N	\N	\N	\N	\N	\N	0	\N	\N	\N	1	6194597475	0	0	\N	\N	\N	0	f	\N	\N	\N	\N	\N
6	1	http://127.0.0.77:18477/gone	1	2	gone	0	1	f	\N	0	1	\N	\N	http_404	HTTP 404 Not Found	404	1799026892.7586734	\N	4	\N	1799026892.357502	\N	\N	\N	1	1799026892.7621014	\N	\N	1	6954616834	1	0	0	\N	\N	0	f	\N	\N	\N	\N	\N
7	1	http://127.0.0.77:18477/queued	0	3	queued	2	\N	f	\N	0	0	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	\N	0	\N	\N	\N	1	4757984959	0	0	\N	\N	\N	-8813685208252416	f	\N	\N	\N	\N	\N
1099511627777	2	http://127.0.0.77:18477/gbk	0	1	ok	2	\N	f	\N	0	1	\N	\N	\N	\N	200	1799026893.6078787	\N	9	9	1799026893.6078787	\\x7062ea9a99d48395d3e7c175face039ee67152c1a98f7c3afdac37c54b4defc3	\N	\N	0	1799026893.6078787	\N	\N	2	9281166214	0	0	\N	\N	\N	0	f	\N	\N	\N	\N	\N
2199023255553	3	http://127.0.0.77:18477/shop/	0	2	ok	2	\N	f	\N	0	1	\N	\N	\N	\N	200	1799026893.660158	\N	10	10	1799026893.660158	\\x9c0c3fdc922db7a4dd253108e4afe4de1d50d4dcf176910525cb8451ccb4cc19	\N	\N	0	1799026893.6383655	\N	\N	3	15728881960	0	0	\N	\N	\N	0	f	\N	\N	\N	\N	\N
2199023255554	3	http://127.0.0.77:18477/shop/0	1	2	failed	0	2199023255553	f	\N	0	1	\N	\N	held_back	it is among the pages that vanished at once; that is accepted if it lasts until 2027-01-04 13:41	404	1799026893.6640093	\N	12	12	1799026893.6438992	\\x940531b03206a32c3bbe44224d1ff2c579f1f173263731d5c59bc62455f212db	\N	\N	1	1799026893.6438992	\N	\N	3	16136008810	0	0	\N	missing	\N	0	f	1799026893.6640093	\N	\N	\N	\N
2199023255555	3	http://127.0.0.77:18477/shop/1	1	2	failed	0	2199023255553	f	\N	0	1	\N	\N	held_back	it is among the pages that vanished at once; that is accepted if it lasts until 2027-01-04 13:41	404	1799026893.6640093	\N	11	11	1799026893.6438992	\\x697ca6be2caadddccee7902c580fc0bad35084910fe45abf85cfe8378f35af35	\N	\N	1	1799026893.6438992	\N	\N	3	15950988540	0	0	\N	missing	\N	0	f	1799026893.6640093	\N	\N	\N	\N
2199023255556	3	http://127.0.0.77:18477/shop/2	1	2	failed	0	2199023255553	f	\N	0	1	\N	\N	held_back	it is among the pages that vanished at once; that is accepted if it lasts until 2027-01-04 13:41	404	1799026893.6640093	\N	13	13	1799026893.6438992	\\x156a9eb03a4d97952a5cb0af7ae92f8dbdf352c5a7a5648ce27f5c07fc70011e	\N	\N	1	1799026893.6438992	\N	\N	3	13686641990	0	0	\N	missing	\N	0	f	1799026893.6640093	\N	\N	\N	\N
2199023255557	3	http://127.0.0.77:18477/shop/3	1	2	failed	0	2199023255553	f	\N	0	1	\N	\N	held_back	it is among the pages that vanished at once; that is accepted if it lasts until 2027-01-04 13:41	404	1799026893.6640093	\N	14	14	1799026893.6438992	\\x5593314e3408125ae1ad3aa9d568d7b36647953944e5623de253597df6bc65ac	\N	\N	1	1799026893.6438992	\N	\N	3	14374839760	0	0	\N	missing	\N	0	f	1799026893.6640093	\N	\N	\N	\N
2199023255558	3	http://127.0.0.77:18477/shop/4	1	2	failed	0	2199023255553	f	\N	0	1	\N	\N	held_back	it is among the pages that vanished at once; that is accepted if it lasts until 2027-01-04 13:41	404	1799026893.6640093	\N	15	15	1799026893.6438992	\\x1cdb269a6bae297ed26ef2ebea90eb7895d297231eebf9e3348bc3e7a1d30a38	\N	\N	1	1799026893.6438992	\N	\N	3	16217944179	0	0	\N	missing	\N	0	f	1799026893.6640093	\N	\N	\N	\N
2199023255559	3	http://127.0.0.77:18477/shop/5	1	2	failed	0	2199023255553	f	\N	0	1	\N	\N	held_back	it is among the pages that vanished at once; that is accepted if it lasts until 2027-01-04 13:41	404	1799026893.6640093	\N	16	16	1799026893.6438992	\\xc71550b15be774dbbe16d480cfe63fa08a12874729638508aa4176c3715e4577	\N	\N	1	1799026893.6438992	\N	\N	3	15865807077	0	0	\N	missing	\N	0	f	1799026893.6640093	\N	\N	\N	\N
\.
SELECT pg_catalog.setval('crawld.log_seq', 16, true);
ALTER TABLE ONLY crawld.answers
    ADD CONSTRAINT answers_pkey PRIMARY KEY (seq, site);
ALTER TABLE ONLY crawld.bodies
    ADD CONSTRAINT bodies_digest_key UNIQUE (digest);
ALTER TABLE ONLY crawld.bodies
    ADD CONSTRAINT bodies_pkey PRIMARY KEY (id, digest);
ALTER TABLE ONLY crawld.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (job, run, outcome, reason, has_copy, part);
ALTER TABLE ONLY crawld.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (job, name);
ALTER TABLE ONLY crawld.families
    ADD CONSTRAINT families_pkey PRIMARY KEY (job, family);
ALTER TABLE ONLY crawld.firings
    ADD CONSTRAINT firings_pkey PRIMARY KEY (job, run, seq, key);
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
ALTER TABLE ONLY crawld.manifests
    ADD CONSTRAINT manifests_pkey PRIMARY KEY (job, run, last_id);
ALTER TABLE ONLY crawld.meta
    ADD CONSTRAINT meta_pkey PRIMARY KEY (name);
ALTER TABLE ONLY crawld.moves
    ADD CONSTRAINT moves_pkey PRIMARY KEY (job, run, old_url);
ALTER TABLE ONLY crawld.news
    ADD CONSTRAINT news_pkey PRIMARY KEY (xid, at);
ALTER TABLE ONLY crawld.nodes
    ADD CONSTRAINT nodes_name_key UNIQUE (name);
ALTER TABLE ONLY crawld.nodes
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.pending_changes
    ADD CONSTRAINT pending_changes_pkey PRIMARY KEY (url);
ALTER TABLE ONLY crawld.pending_links
    ADD CONSTRAINT pending_links_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.polls
    ADD CONSTRAINT polls_pkey PRIMARY KEY (job, key);
ALTER TABLE ONLY crawld.rule_states
    ADD CONSTRAINT rule_states_pkey PRIMARY KEY (job, rule, subject);
ALTER TABLE ONLY crawld.run_counts
    ADD CONSTRAINT run_counts_pkey PRIMARY KEY (job, run, name, part);
ALTER TABLE ONLY crawld.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (job, number);
ALTER TABLE ONLY crawld.series
    ADD CONSTRAINT series_pkey PRIMARY KEY (name);
ALTER TABLE ONLY crawld.sitemaps
    ADD CONSTRAINT sitemaps_pkey PRIMARY KEY (url);
ALTER TABLE ONLY crawld.sites
    ADD CONSTRAINT sites_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (id);
ALTER TABLE ONLY crawld.text_hashes
    ADD CONSTRAINT text_hashes_pkey PRIMARY KEY (job, text_hash);
ALTER TABLE ONLY crawld.trusts
    ADD CONSTRAINT trusts_pkey PRIMARY KEY (job, subject, site);
ALTER TABLE ONLY crawld.undelivered
    ADD CONSTRAINT undelivered_pkey PRIMARY KEY (job, output, url);
ALTER TABLE ONLY crawld.urls
    ADD CONSTRAINT urls_pkey PRIMARY KEY (id, site);
CREATE INDEX answers_by_body ON crawld.answers USING btree (body) WHERE (body IS NOT NULL);
CREATE INDEX answers_by_url ON crawld.answers USING btree (url);
CREATE INDEX attempts_by_url ON crawld.attempts USING btree (url);
CREATE INDEX bodies_by_base ON crawld.bodies USING btree (base) WHERE (base <> 0);
CREATE INDEX hosts_by_due ON crawld.hosts USING btree (due);
CREATE INDEX hosts_leased ON crawld.hosts USING btree (node) WHERE (node IS NOT NULL);
CREATE INDEX hosts_paused ON crawld.hosts USING btree (name) WHERE paused;
CREATE INDEX hosts_wanted ON crawld.hosts USING btree (wanted_until) WHERE (wanted_until IS NOT NULL);
CREATE INDEX log_by_change ON crawld.log USING btree (job, run, change, seq) WHERE (change <> 'new'::text);
CREATE INDEX log_by_job ON crawld.log USING btree (job, seq);
CREATE INDEX log_by_run ON crawld.log USING btree (job, run, seq);
CREATE INDEX moves_by_new_url ON crawld.moves USING btree (new_url);
CREATE INDEX moves_by_old_url ON crawld.moves USING btree (old_url);
CREATE INDEX pending_changes_by_hash ON crawld.pending_changes USING btree (job, similarity_hash) WHERE (kind = ANY (ARRAY['replaced'::text, 'blank'::text]));
CREATE INDEX pending_changes_by_site ON crawld.pending_changes USING btree (job, site);
CREATE INDEX pending_links_by_job ON crawld.pending_links USING btree (job, id);
CREATE UNIQUE INDEX roots_by_name ON crawld.roots USING btree (job, name, md5(prefix));
CREATE INDEX rule_states_absent ON crawld.rule_states USING btree (job, absent_since) WHERE (absent_since IS NOT NULL);
CREATE INDEX rule_states_flagged ON crawld.rule_states USING btree (job, flag) WHERE (flag IS NOT NULL);
CREATE UNIQUE INDEX sites_by_name ON crawld.sites USING btree (job, hostname, origin);
CREATE INDEX sites_unhealthy ON crawld.sites USING btree (job, run) WHERE (health <> 'healthy'::text);
CREATE UNIQUE INDEX urls_by_fingerprint ON crawld.urls USING btree (fingerprint, site, substr(sha256(decode(replace(url, chr(92), (chr(92) || chr(92))), 'escape'::text)), 1, 12));
CREATE INDEX urls_by_target ON crawld.urls USING btree (target) WHERE (target IS NOT NULL);
CREATE INDEX urls_ready ON crawld.urls USING btree (job, site, attempts, priority, depth, id) WHERE ((outcome = 'queued'::text) AND (due IS NULL));
CREATE INDEX urls_retrying ON crawld.urls USING btree (due) WHERE (due IS NOT NULL);
CREATE INDEX urls_wanted ON crawld.urls USING btree (job, priority, id) WHERE ((outcome = 'queued'::text) AND (due IS NULL) AND (priority < 0));
