"""The door: columns, frames and files become checked batches of rows."""
