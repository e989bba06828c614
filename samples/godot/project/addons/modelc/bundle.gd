@tool
class_name ModelcBundle
extends Resource
## A compiled model, as `load("res://model.mcb")` gives it.

var bytes: PackedByteArray


## What messages call it.
func get_label() -> String:
	return resource_path if resource_path else "the bundle"
