KINDS: list[str]
ROWS: list[tuple[str, str, str, str]]  # kind, family, unit and bases
