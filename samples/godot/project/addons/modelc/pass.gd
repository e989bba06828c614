class_name ModelcPass
extends RefCounted
## Runs a bundle on textures of Godot's own RenderingDevice, and never waits for it.
##
## Godot tells nobody which layout an image is in. So the model works on textures of its own, which
## Godot only ever copies into, or only ever copies out of, and which thus keep one layout.

## Why it has stopped, or "".
var error := ""
## How many runs have been submitted. Loading takes the first few frames.
var run_count := 0

var _native := ModelcNative.new()
var _device := RenderingServer.get_rendering_device()
var _own_inputs := {}
var _own_outputs := {}
## Where the outputs of the run that is waiting for the frame's end go.
var _targets := {}


func _init(bundle: ModelcBundle) -> void:
	if _device == null or RenderingServer.get_current_rendering_driver_name() != "vulkan":
		_check("ModelcPass needs Godot's Vulkan driver")
		return
	RenderingServer.call_on_render_thread(_open.bind(bundle))
	RenderingServer.frame_post_draw.connect(_end_frame)


## Takes RenderingDevice textures by name. The inputs are copied now, and the outputs are written at
## the start of the next frame. Call it at most once in a frame.
func run(inputs: Dictionary, outputs: Dictionary) -> void:
	RenderingServer.call_on_render_thread(_capture.bind(inputs, outputs))


func _notification(what: int) -> void:
	if what == NOTIFICATION_PREDELETE:
		_native = null
		for texture: RID in _own_inputs.values() + _own_outputs.values():
			RenderingServer.call_on_render_thread(_device.free_rid.bind(texture))


func _open(bundle: ModelcBundle) -> void:
	var arguments := [bundle.bytes, bundle.get_label()]
	for kind: RenderingDevice.DriverResource in [
		RenderingDevice.DRIVER_RESOURCE_TOPMOST_OBJECT,
		RenderingDevice.DRIVER_RESOURCE_PHYSICAL_DEVICE,
		RenderingDevice.DRIVER_RESOURCE_LOGICAL_DEVICE,
		RenderingDevice.DRIVER_RESOURCE_COMMAND_QUEUE,
		RenderingDevice.DRIVER_RESOURCE_QUEUE_FAMILY,
	]:
		arguments.append(_device.get_driver_resource(kind, RID(), 0))
	_check(_native.callv("open_for_textures", arguments))


func _capture(inputs: Dictionary, outputs: Dictionary) -> void:
	for texture: RID in inputs.values() + outputs.values():
		if not error and not _device.texture_is_valid(texture):
			_check("a texture does not belong to the RenderingDevice")
	if error:
		return
	for name: String in inputs:
		_renew(_own_inputs, name, inputs[name])
		_copy(inputs[name], _own_inputs[name])
	for name: String in outputs:
		if _renew(_own_outputs, name, outputs[name]):
			_device.texture_clear(_own_outputs[name], Color.BLACK, 0, 1, 0, 1)
			_copy(_own_outputs[name], outputs[name])
	_targets = outputs


func _end_frame() -> void:
	RenderingServer.call_on_render_thread(_submit)


func _submit() -> void:
	var targets := _targets
	_targets = {}
	if error or targets.is_empty():
		return
	var result: Variant = _native.submit_textures(_describe(_own_inputs), _describe(_own_outputs))
	if _check(result) and result == 1:
		run_count += 1
		for name: String in targets:
			_copy(_own_outputs[name], targets[name])


## Gives true if `own[name]` had to be made, to have the size and format of `texture`.
func _renew(own: Dictionary, name: String, texture: RID) -> bool:
	var wanted := _device.texture_get_format(texture)
	if own.has(name):
		var old := _device.texture_get_format(own[name])
		if [old.width, old.height, old.format] == [wanted.width, wanted.height, wanted.format]:
			return false
		_device.free_rid(own[name])
	var format := RDTextureFormat.new()
	format.width = wanted.width
	format.height = wanted.height
	format.format = wanted.format
	format.usage_bits = (
		RenderingDevice.TEXTURE_USAGE_SAMPLING_BIT
		| RenderingDevice.TEXTURE_USAGE_CAN_COPY_FROM_BIT
		| RenderingDevice.TEXTURE_USAGE_CAN_COPY_TO_BIT
	)
	own[name] = _device.texture_create(format, RDTextureView.new())
	return true


func _copy(from: RID, to: RID) -> void:
	var format := _device.texture_get_format(from)
	var size := Vector3(format.width, format.height, 1)
	if _device.texture_copy(from, to, Vector3.ZERO, Vector3.ZERO, size, 0, 0, 0, 0) != OK:
		_check("an input needs the usage CAN_COPY_FROM, and an output CAN_COPY_TO")


func _describe(own: Dictionary) -> Array:
	var images := []
	for name: String in own:
		var texture: RID = own[name]
		var format := _device.texture_get_format(texture)
		images.append([
			name,
			_device.get_driver_resource(RenderingDevice.DRIVER_RESOURCE_TEXTURE, texture, 0),
			_device.get_driver_resource(RenderingDevice.DRIVER_RESOURCE_TEXTURE_DATA_FORMAT, texture, 0),
			format.width,
			format.height,
		])
	return images


func _check(result: Variant) -> bool:
	if result is String:
		error = result
		push_error(error)
	return error.is_empty()
