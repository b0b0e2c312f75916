"""Everything that scoring a file requires.

Each bundle holds a verbatim copy of this package, so it uses relative imports only.
"""
