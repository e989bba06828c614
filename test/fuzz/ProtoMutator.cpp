#include "test/fuzz/ProtoMutator.h"

#include <memory>
#include <vector>

namespace modelc::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

/// A field of a message, or one element of a repeated field.
struct Slot {
  Message *message;
  const FieldDescriptor *field;
  int index = -1;

  const Reflection &reflection() const { return *message->GetReflection(); }
  Message *getMessage() const {
    return index < 0 ? reflection().MutableMessage(message, field)
                     : reflection().MutableRepeatedMessage(message, field, index);
  }
  std::string getString() const {
    return index < 0 ? reflection().GetString(*message, field)
                     : reflection().GetRepeatedString(*message, field, index);
  }
};

void collect(Message &message, std::vector<Slot> &slots) {
  // Else a list of weights would draw nearly all mutations.
  constexpr int kMaxElements = 8;
  std::vector<const FieldDescriptor *> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const FieldDescriptor *field : fields) {
    bool isMessage = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
    int count = field->is_repeated() ? message.GetReflection()->FieldSize(message, field) : 1;
    for (int i = 0; i < (isMessage ? count : std::min(count, kMaxElements)); ++i) {
      slots.push_back({&message, field, field->is_repeated() ? i : -1});
      if (isMessage)
        collect(*slots.back().getMessage(), slots);
    }
  }
}

class FieldMutator {
public:
  FieldMutator(Message &root, Dice &dice) : dice(dice) { collect(root, slots); }

  void run() {
    if (slots.empty())
      return;
    Slot slot = dice.pick(slots);
    switch (dice.below(8)) {
    case 0:
      return remove(slot);
    case 1: {
      const google::protobuf::Descriptor &type = *slot.message->GetDescriptor();
      return assign({slot.message, type.field(dice.below(type.field_count()))});
    }
    case 2:
      return assign({slot.message, slot.field});
    default:
      return assign(slot);
    }
  }

private:
  static void remove(const Slot &slot) {
    if (slot.index < 0)
      return slot.reflection().ClearField(slot.message, slot.field);
    int last = slot.reflection().FieldSize(*slot.message, slot.field) - 1;
    for (int i = slot.index; i < last; ++i)
      slot.reflection().SwapElements(slot.message, slot.field, i, i + 1);
    slot.reflection().RemoveLast(slot.message, slot.field);
  }

  /// Another value of the same type in the message, or null.
  const Slot *findDonor(const FieldDescriptor &field) {
    std::vector<const Slot *> donors;
    for (const Slot &slot : slots)
      if (slot.field->type() == field.type() && slot.field->message_type() == field.message_type())
        donors.push_back(&slot);
    return donors.empty() ? nullptr : dice.pick(donors);
  }

  std::string makeString(const Slot &slot, bool isSet) {
    const Slot *donor = findDonor(*slot.field);
    if (donor && !dice.oneIn(3))
      return donor->getString();
    std::string text = isSet ? slot.getString() : "";
    size_t size = text.size();
    text.resize(size + 8);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(text.data()), size, text.size()));
    return text;
  }

  /// A repeated field with no index gains an element.
  void assign(const Slot &slot) {
    auto [message, field, index] = slot;
    const Reflection &reflection = slot.reflection();
    bool adds = field->is_repeated() && index < 0;
#define MODELC_ASSIGN(TYPE, VALUE)                                                                 \
  (adds        ? reflection.Add##TYPE(message, field, VALUE)                                       \
   : index < 0 ? reflection.Set##TYPE(message, field, VALUE)                                       \
               : reflection.SetRepeated##TYPE(message, field, index, VALUE))
    switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return MODELC_ASSIGN(Int32, static_cast<int32_t>(dice.integer(0)));
    case FieldDescriptor::CPPTYPE_INT64: {
      int64_t old = adds        ? 0
                    : index < 0 ? reflection.GetInt64(*message, field)
                                : reflection.GetRepeatedInt64(*message, field, index);
      return MODELC_ASSIGN(Int64, dice.integer(old));
    }
    case FieldDescriptor::CPPTYPE_UINT32:
      return MODELC_ASSIGN(UInt32, static_cast<uint32_t>(dice.integer(0)));
    case FieldDescriptor::CPPTYPE_UINT64:
      return MODELC_ASSIGN(UInt64, static_cast<uint64_t>(dice.integer(0)));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return MODELC_ASSIGN(Float, static_cast<float>(dice.real()));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return MODELC_ASSIGN(Double, dice.real());
    case FieldDescriptor::CPPTYPE_BOOL:
      return MODELC_ASSIGN(Bool, dice.oneIn(2));
    case FieldDescriptor::CPPTYPE_ENUM:
      return MODELC_ASSIGN(
          Enum, field->enum_type()->value(dice.below(field->enum_type()->value_count())));
    case FieldDescriptor::CPPTYPE_STRING:
      return MODELC_ASSIGN(String, makeString(slot, !adds));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      break;
    }
#undef MODELC_ASSIGN
    // The donor may lie inside the slot, or around it.
    std::unique_ptr<Message> copy;
    if (const Slot *donor = findDonor(*field)) {
      copy.reset(donor->getMessage()->New());
      copy->CopyFrom(*donor->getMessage());
    }
    Message *target = adds ? reflection.AddMessage(message, field) : slot.getMessage();
    if (copy)
      target->CopyFrom(*copy);
  }

  Dice &dice;
  std::vector<Slot> slots;
};

} // namespace

void mutateField(Message &root, Dice &dice) { FieldMutator(root, dice).run(); }

size_t store(const Message &message, uint8_t *data, size_t size, size_t capacity) {
  size_t needed = message.ByteSizeLong();
  bool fits = needed <= capacity && message.SerializePartialToArray(data, static_cast<int>(needed));
  return fits ? needed : size;
}

} // namespace modelc::fuzz
