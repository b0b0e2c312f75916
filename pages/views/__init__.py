"""The forms and tabs of the pages."""
