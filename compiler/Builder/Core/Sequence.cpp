#include "compiler/Builder/Core/Sequence.h"

#include "compiler/Builder/Ops/Indexing.h"
#include "compiler/Builder/Ops/Ordering.h"
#include "compiler/Builder/Sizes/ComputedSizes.h"

#include "llvm/ADT/STLExtras.h"

namespace modelc {

using enum ElementType;

Sequence::Sequence(const Tensor &list) : builder(list.getBuilder()) {
  const Tensors *items = list.asList();
  if (!items || (items->size() == 1 && !items->front()))
    refuse("a sequence is needed, but this is a tensor or an empty optional");
  parts = *items;
  if (parts.empty() || parts[0])
    return;
  Shape header = computeSizes(parts[1], "");
  form = static_cast<Form>(header[0].getConstantTerm());
  joinedAxis = header[1].getConstantTerm();
  parts.erase(parts.begin(), parts.begin() + 2);
}

Tensor Sequence::encode(Builder &builder, Form form, int64_t axis, const Tensors &parts) {
  Tensors items = {Tensor(), builder.sizes({static_cast<int64_t>(form), axis})};
  llvm::append_range(items, parts);
  return builder.list(items);
}

Tensor Sequence::fromStack(const Tensor &stack) {
  return encode(stack.getBuilder(), Form::Stack, 0, {stack});
}

Tensor Sequence::fromJoined(const Tensor &joined, int64_t axis, const Tensor &extents) {
  return encode(joined.getBuilder(), Form::Joined, joined.resolveAxis(axis), {joined, extents});
}

Tensor Sequence::open(Builder &builder) { return encode(builder, Form::Open, 0, {}); }

void Sequence::refuseForm() const {
  refuse(form == Form::Open
             ? "a loop whose length is not a small constant can only append to a sequence"
             : "the sequence's length or its items' sizes are known only at run time, which this "
               "use does not allow");
}

Tensors Sequence::getItems() const {
  if (!isKnown())
    refuseForm();
  return parts;
}

Tensors Sequence::getAppended() const {
  if (form != Form::Open)
    refuse("a loop whose length is not a small constant can only append to a sequence");
  return parts;
}

Size Sequence::getLength() const {
  if (isKnown())
    return std::ssize(parts);
  if (form == Form::Open || !parts.back())
    refuseForm();
  return parts.back().getExtent(0);
}

Tensor Sequence::at(const Tensor &position) const {
  Tensor index = reshape(position, {});
  if (isKnown() && index.getKnown() && computeSizes(index, "")[0].isConstant()) {
    int64_t given = computeSizes(index, "")[0].getConstantTerm(), count = std::ssize(parts);
    if (given < -count || given >= count)
      refuse("the position is out of range for a sequence of {0}", count);
    return parts[given < 0 ? given + count : given];
  }
  if (form != Form::Joined)
    return take(stack(0), index, 0);
  if (!parts[1])
    refuseForm();
  Tensor end = take(accumulate(Reduction::Sum, parts[1], 0), index, 0);
  return sliceBetween(parts[0], joinedAxis, end - take(parts[1], index, 0), end, 1);
}

Tensor Sequence::append(const Tensor &item) const {
  if (form == Form::Stack)
    return fromStack(concat({parts[0], unsqueeze(item, {0})}, 0));
  if (form == Form::Joined)
    return fromJoined(concat({parts[0], item}, joinedAxis), joinedAxis,
                      parts[1] ? concat({parts[1], builder.sizes({item.getExtent(joinedAxis)})}, 0)
                               : Tensor());
  Tensors items = parts;
  items.push_back(item);
  return isKnown() ? builder.list(items) : encode(builder, form, 0, items);
}

Tensor Sequence::stack(int64_t axis) const {
  if (form == Form::Stack) {
    Axes order = allAxes(parts[0].getRank());
    std::rotate(order.begin(), order.begin() + 1, order.begin() + parts[0].resolveAxis(axis) + 1);
    return transpose(parts[0], order);
  }
  Tensors items = getItems();
  for (Tensor &item : items)
    item = unsqueeze(item, {axis});
  return concat(items, axis);
}

Tensor Sequence::join(int64_t axis) const {
  if (form == Form::Joined && parts[0].resolveAxis(axis) == joinedAxis)
    return parts[0];
  if (form != Form::Stack)
    return concat(getItems(), axis);
  axis = resolveAxis(axis, parts[0].getRank() - 1);
  Tensor stacked = stack(axis);
  Shape shape = stacked.getShape();
  shape[axis + 1] = shape[axis] * shape[axis + 1];
  shape.erase(shape.begin() + axis);
  return reshape(stacked, shape);
}

} // namespace modelc
