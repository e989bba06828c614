// Mutation of any protobuf message, by reflection.
#pragma once

#include "test/fuzz/Dice.h"

#include "google/protobuf/message.h"

namespace modelc::fuzz {

/// Sets, clears, repeats or copies one field somewhere in the message.
void mutateField(google::protobuf::Message &root, Dice &dice);

/// Writes the message over the input, unless it does not fit. Gives the input's size.
size_t store(const google::protobuf::Message &message, uint8_t *data, size_t size, size_t capacity);

} // namespace modelc::fuzz
