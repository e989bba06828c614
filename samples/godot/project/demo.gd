extends Node2D
## Shows a viewport on the left, and what a network makes of it on the right.

var viewport := SubViewport.new()
var shapes := Node2D.new()
var result := Texture2DRD.new()
var network: ModelcPass

var _device := RenderingServer.get_rendering_device()
var _shown := Sprite2D.new()


func _ready() -> void:
	network = ModelcPass.new(load("res://outline.mcb"))
	viewport.render_target_update_mode = SubViewport.UPDATE_ALWAYS
	viewport.disable_3d = true
	viewport.add_child(shapes)
	shapes.draw.connect(_draw_shapes)
	var original := Sprite2D.new()
	original.texture = viewport.get_texture()
	_shown.texture = result
	for sprite: Sprite2D in [original, _shown]:
		sprite.centered = false
		add_child(sprite)
	add_child(viewport)
	resize(Vector2i(320, 240))


## The network takes any size up to the one that it was compiled for.
func resize(size: Vector2i) -> void:
	viewport.size = size
	shapes.position = size / 2
	_shown.position.x = size.x
	var format := RDTextureFormat.new()
	format.width = size.x
	format.height = size.y
	format.format = RenderingDevice.DATA_FORMAT_R8G8B8A8_UNORM
	format.usage_bits = (
		RenderingDevice.TEXTURE_USAGE_SAMPLING_BIT
		| RenderingDevice.TEXTURE_USAGE_CAN_COPY_FROM_BIT
		| RenderingDevice.TEXTURE_USAGE_CAN_COPY_TO_BIT
	)
	_replace_result(_device.texture_create(format, RDTextureView.new()))


func _process(delta: float) -> void:
	shapes.rotation += delta
	var color := RenderingServer.texture_get_rd_texture(viewport.get_texture().get_rid())
	network.run({"color": color}, {"outlined": result.texture_rd_rid})


func _exit_tree() -> void:
	_replace_result(RID())


func _replace_result(texture: RID) -> void:
	var old := result.texture_rd_rid
	result.texture_rd_rid = texture
	if old.is_valid():
		_device.free_rid(old)


func _draw_shapes() -> void:
	shapes.draw_rect(Rect2(-400, -400, 800, 800), Color.LIGHT_SKY_BLUE)
	for index in 7:
		var centre := Vector2.from_angle(index * TAU / 7) * 70
		shapes.draw_circle(centre, 38, Color.from_hsv(index / 7.0, 0.6, 1))
	shapes.draw_rect(Rect2(-40, -40, 80, 80), Color.WHITE)
