extends SceneTree
## Runs the demo and a model on arrays, and writes what they give for test_godot.py to judge.


func _initialize() -> void:
	var session := ModelcSession.new(load("res://square.mcb"))
	var report := {"y": session.run({"x": PackedFloat32Array([1, -2, 3, 0.5])}, {"x": [2, 2]}).get("y")}
	report.y = Array(report.y)
	report.shape = session.output_shapes.get("y")
	report.errors = []
	for wrong: Variant in [PackedInt32Array([1, 2]), PackedFloat32Array([1])]:
		session.run({"x": wrong}, {"x": [1, 2]})
		report.errors.append(session.error)
	report.errors.append(ModelcPass.new(ModelcBundle.new()).error)

	var demo: Node2D = load("res://demo.tscn").instantiate()
	Engine.time_scale = 0
	root.add_child(demo)
	await process_frame
	for size: Vector2i in [Vector2i(75, 41), Vector2i(320, 240)]:
		demo.resize(size)
		# The second picture shows that results follow the scene.
		for angle: float in [1.0, 0.3]:
			demo.shapes.rotation = angle
			var wanted: int = demo.network.run_count + 4
			while demo.network.run_count < wanted and not demo.network.error:
				await RenderingServer.frame_post_draw
			await process_frame
		var screen := root.get_texture().get_image()
		screen.convert(Image.FORMAT_RGB8)
		FileAccess.open("res://%d.rgb" % size.x, FileAccess.WRITE).store_buffer(screen.get_data())
		screen.save_png("res://godot.png")
	report.errors.append(demo.network.error)
	FileAccess.open("res://report.json", FileAccess.WRITE).store_string(JSON.stringify(report, "", true, true))
	demo.free()
	await process_frame
	quit()
