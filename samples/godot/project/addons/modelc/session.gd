class_name ModelcSession
extends RefCounted
## Runs a bundle on packed arrays and waits, on a Vulkan device of modelc's own.

## Elements of any other type pass as a PackedByteArray.
const _ARRAY_TYPES := {
	"float32": TYPE_PACKED_FLOAT32_ARRAY,
	"float64": TYPE_PACKED_FLOAT64_ARRAY,
	"int32": TYPE_PACKED_INT32_ARRAY,
	"int64": TYPE_PACKED_INT64_ARRAY,
}

## Why the latest call failed, or "".
var error := ""
## The shape of each output of the latest run.
var output_shapes := {}

var _native := ModelcNative.new()
var _inputs := []


func _init(bundle: ModelcBundle) -> void:
	var result: Variant = _native.open_for_arrays(bundle.bytes, bundle.get_label())
	if result is String:
		_fail(result)
	else:
		_inputs = result


## Takes and gives arrays by name, and gives nothing after a failure. An input with a symbolic size
## needs an entry in `shapes`.
func run(arrays: Dictionary, shapes := {}) -> Dictionary:
	var given := []
	for input: Array in _inputs:
		var array: Variant = arrays.get(input[0])
		var type: int = _ARRAY_TYPES.get(input[1], TYPE_PACKED_BYTE_ARRAY)
		if typeof(array) != type:
			return _fail("input '%s' needs a %s" % [input[0], type_string(type)])
		var bytes: PackedByteArray = array if array is PackedByteArray else array.to_byte_array()
		given.append([shapes.get(input[0], input[2]), bytes])
	var result: Variant = _native.run_arrays(given)
	if result is String:
		return _fail(result)
	error = ""
	var outputs := {}
	for output: Array in result:
		output_shapes[output[0]] = output[2]
		outputs[output[0]] = _decode(output[1], output[3])
	return outputs


func _decode(type: String, bytes: PackedByteArray) -> Variant:
	match type:
		"float32":
			return bytes.to_float32_array()
		"float64":
			return bytes.to_float64_array()
		"int32":
			return bytes.to_int32_array()
		"int64":
			return bytes.to_int64_array()
	return bytes


func _fail(reason: String) -> Dictionary:
	error = reason
	push_error(reason)
	return {}
