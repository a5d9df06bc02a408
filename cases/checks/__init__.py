"""Which calls each check sends."""
