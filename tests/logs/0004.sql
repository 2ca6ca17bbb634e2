BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0004');
CREATE TABLE approvals (
	approval_id TEXT NOT NULL,
	call_id TEXT NOT NULL,
	top_request TEXT NOT NULL,
	waiter TEXT NOT NULL,
	request TEXT NOT NULL,
	run_id TEXT,
	server_id TEXT,
	rack TEXT NOT NULL,
	rules TEXT NOT NULL,
	principal TEXT,
	skill TEXT NOT NULL,
	version TEXT NOT NULL,
	callers TEXT NOT NULL,
	arguments TEXT,
	requested_at DOUBLE NOT NULL,
	expires_at DOUBLE NOT NULL,
	status TEXT NOT NULL,
	decided_by TEXT,
	decided_at DOUBLE,
	reason TEXT,
	PRIMARY KEY (approval_id)
);
CREATE TABLE calls (
	id INTEGER NOT NULL,
	call_id TEXT NOT NULL,
	started_at DOUBLE NOT NULL,
	duration_ms DOUBLE NOT NULL,
	session_id TEXT NOT NULL,
	skill TEXT NOT NULL,
	arguments_hash TEXT NOT NULL,
	status TEXT NOT NULL,
	payload TEXT NOT NULL,
	parent_id TEXT,
	principal TEXT,
	version TEXT,
	error_code TEXT,
	arguments TEXT,
	result TEXT,
	error_message TEXT,
	traceback TEXT, origin TEXT, fallback TEXT, failure TEXT, step TEXT, trace_id TEXT, approved_by TEXT,
	PRIMARY KEY (id),
	UNIQUE (call_id)
);
INSERT INTO "calls" VALUES(1,'23cff659bd68abb95684d11f6c912f3a',1.79821810517218947408e+09,75.381,'cli-d52365f924e9','echo','ac72dedbe8e0d53dda6f5cbfd5e1c9e6f7f8bac70c7423177e450174b1c09d83','ok','whole',NULL,NULL,'1.2',NULL,'{"text": "你好"}','"你好"',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "calls" VALUES(2,'ecf943d1092500f8daaba7919567f1f8',1.79821810649214839936e+09,0.967,'cli-ce446a668a38','echo','44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a','error','whole',NULL,NULL,'1.2','invalid_arguments','{}',NULL,'echo was not run. Correct these arguments and call it again:
- text: is required; expected string',NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE effect_keys (
	digest TEXT NOT NULL,
	request_hash TEXT NOT NULL,
	workflow_call_id TEXT,
	call_id TEXT NOT NULL,
	PRIMARY KEY (digest)
);
CREATE TABLE open_calls (
	call_id TEXT NOT NULL,
	server_id TEXT NOT NULL,
	logged TEXT NOT NULL,
	PRIMARY KEY (call_id)
);
CREATE TABLE rollbacks (
	skill TEXT NOT NULL,
	version TEXT NOT NULL,
	at DOUBLE NOT NULL,
	figures TEXT NOT NULL,
	lifted_at DOUBLE,
	PRIMARY KEY (skill, version)
);
CREATE TABLE runs (
	call_id TEXT NOT NULL,
	callers TEXT NOT NULL,
	principal TEXT,
	skill TEXT NOT NULL,
	version TEXT NOT NULL,
	step TEXT,
	config_file TEXT NOT NULL,
	server_id TEXT,
	status TEXT NOT NULL,
	started_at DOUBLE NOT NULL,
	updated_at DOUBLE NOT NULL,
	state TEXT,
	outcome TEXT,
	news TEXT,
	answers TEXT,
	is_cancel_wanted BOOLEAN NOT NULL,
	is_joined BOOLEAN NOT NULL,
	PRIMARY KEY (call_id)
);
CREATE INDEX ix_calls_started_at ON calls (started_at);
CREATE INDEX ix_calls_parent_id ON calls (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX ix_calls_skill ON calls (skill, version, started_at);
CREATE INDEX ix_runs_status ON runs (status);
CREATE INDEX ix_effect_keys_workflow_call_id ON effect_keys (workflow_call_id);
CREATE INDEX ix_effect_keys_call_id ON effect_keys (call_id);
CREATE INDEX ix_approvals_call_id ON approvals (call_id);
CREATE INDEX ix_approvals_top_request ON approvals (top_request);
CREATE INDEX ix_approvals_status ON approvals (status);
CREATE INDEX ix_approvals_waiter ON approvals (waiter);
COMMIT;
