"""Finding, taking and putting elements."""
