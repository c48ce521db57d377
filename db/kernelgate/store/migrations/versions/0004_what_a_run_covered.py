"""Records, for each run, the options that chose its cases and a digest of its suite's files.

Earlier runs say neither.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("runs", sa.Column("coverage", sa.Text))
    op.add_column("runs", sa.Column("suite_digest", sa.Text))
