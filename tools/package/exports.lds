/* The namespace onnx_opt: functions, const members, vtables and type information. */
{
  global: _ZN8onnx_opt*; _ZNK8onnx_opt*; _ZT?N8onnx_opt*;
  local: *;
};
