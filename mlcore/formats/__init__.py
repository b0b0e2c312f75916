"""The explicit schemas of run.json and report.json.

Their field names are the stored keys. They forbid other keys, so renaming a field of a domain
class raises an error instead of dropping a value. The schema of schema.json is
`runtime.bundle_schema`, and that of about.json is `RunMetadata`.
"""
