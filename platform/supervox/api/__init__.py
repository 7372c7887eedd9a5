"""What `import supervox` offers. Each command is one function."""
