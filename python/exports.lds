/* Nothing else may bind to the libraries of other modules in the process. */
{
  global: PyInit_*;
  local: *;
};
