"""What several audits work with. No module here is an audit."""
