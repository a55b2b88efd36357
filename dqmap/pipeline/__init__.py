"""Steps in order, each behind the gates of those it needs."""
