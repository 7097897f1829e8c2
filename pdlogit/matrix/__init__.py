"""The model matrix as arithmetic on blocks of rows. Nothing here sees a family."""
