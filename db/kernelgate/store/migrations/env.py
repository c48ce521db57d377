"""Alembic's entry point. It runs inside the transaction of the connection that it is handed."""

from alembic import context

from kernelgate.store.formats import VERSION_TABLE
from kernelgate.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
