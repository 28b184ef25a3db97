from uuid import uuid4

import pytest


@pytest.fixture(autouse=True)
def loopback(monkeypatch, tmp_path, provider):
    """Model strings reach the loopback provider, and no config of the user's is read."""
    for name, value in {**provider.env, "GREENBOOK_HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def chat_server():
    from tests.support.databases import PostgresWarehouse

    server = PostgresWarehouse(None)
    yield server
    server.close()


@pytest.fixture
def postgres_url(chat_server):
    """An empty schema. Its connections carry its name."""
    name = f"chats_{uuid4().hex}"
    with chat_server.admin() as admin:
        admin.execute(f"CREATE SCHEMA {name}")
        yield (
            f"postgresql://tester@/postgres?host={chat_server.folder}&port=5432"
            f"&options=-csearch_path%3D{name}&application_name={name}"
        )
        end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s"
        admin.execute(end, [name])
