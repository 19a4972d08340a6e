"""What each release promised. See docs/compatibility.md."""
