-- The table of the example services. They also need the one from `onceguard schema postgresql`.
CREATE TABLE payments (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  cents integer NOT NULL
);
