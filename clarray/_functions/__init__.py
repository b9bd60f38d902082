"""The public functions, a module for each section of the Array API standard and beyond."""
