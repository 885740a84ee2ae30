"""Random valid specs: back ends are held to the bits of `ref`, and `ref` to the arithmetic as written."""
