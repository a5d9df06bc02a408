"""The bundled backend, which needs no device."""
