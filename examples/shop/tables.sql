-- The tables of ../service.py, with two tenants. Give real accounts long random tokens.
CREATE TABLE accounts (
    name text PRIMARY KEY,
    token_hash bytea NOT NULL UNIQUE,
    tenant text NOT NULL,
    is_staff boolean NOT NULL DEFAULT false,
    tokens_per_turn integer NOT NULL DEFAULT 50000
);
CREATE TABLE orders (
    id integer PRIMARY KEY,
    tenant text NOT NULL,
    customer text NOT NULL,
    total numeric NOT NULL,
    refunded_to text REFERENCES accounts
);
CREATE INDEX ON orders (tenant);

INSERT INTO accounts (name, token_hash, tenant, is_staff) VALUES
    ('acme-user', sha256('acme-token'), 'acme', false),
    ('globex-user', sha256('globex-token'), 'globex', false),
    ('support', sha256('support-token'), 'shop', true);
INSERT INTO orders VALUES
    (1, 'acme', 'Corner Bakery', 40),
    (2, 'acme', 'Harbour Cafe', 25),
    (3, 'globex', 'Summit Hotel', 900);
