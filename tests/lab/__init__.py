"""A sealed internet with recording mocks. See docs/testing.md."""
