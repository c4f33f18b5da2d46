"""Small edits of a failing model, each refitted and checked, until one passes."""
