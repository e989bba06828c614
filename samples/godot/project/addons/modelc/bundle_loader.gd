@tool
class_name ModelcBundleLoader
extends ResourceFormatLoader


func _get_recognized_extensions() -> PackedStringArray:
	return ["mcb"]


func _handles_type(type: StringName) -> bool:
	return type == &"Resource"


func _get_resource_type(path: String) -> String:
	return "Resource" if path.get_extension() == "mcb" else ""


func _load(path: String, _original_path: String, _use_sub_threads: bool, _cache_mode: int) -> Variant:
	var bundle := ModelcBundle.new()
	bundle.bytes = FileAccess.get_file_as_bytes(path)
	var error := FileAccess.get_open_error()
	if error != OK:
		return error
	return bundle
