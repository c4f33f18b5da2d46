"""A `Result` -> text, figures, JUnit, HTML and GitHub output."""
