"""Scripts that run in the peers' own environments, and print JSON. They import none of ours."""
