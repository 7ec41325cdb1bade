"""`python -m effect_spec` is the `effect-spec` command."""

from .cli import main

__all__: list[str] = []

raise SystemExit(main())
