"""What `import supervox` offers. Each command is one function, in a module of its name."""
