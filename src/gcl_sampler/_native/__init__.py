"""Hot loops in C++, one extension module per directory."""
