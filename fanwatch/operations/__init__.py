"""Work on a store that a command asks for. It runs wherever the store is held: see `fanwatch.session`.

Each operation is a subclass of `fanwatch.operations.base.Operation` in a module of this package.
"""
