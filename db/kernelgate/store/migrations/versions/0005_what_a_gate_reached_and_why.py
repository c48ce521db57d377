"""Records, for each gate, the cases that the change reached and the explanations of its regressions.

Earlier gates have neither.
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("reached_cases", "explanations"):
        op.add_column("gates", sa.Column(name, sa.Text, nullable=False, server_default="[]"))
