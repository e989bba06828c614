// What `inspect` tells of a bundle, beyond the fields of its schema.

#ifndef MODELC_HOST_BUNDLEFACTS_H
#define MODELC_HOST_BUNDLEFACTS_H

#include "bundle_generated.h"
#include "host/Console/Json.h"
#include "modelc/modelc.h"

#include <map>

namespace modelc::host {

/// The same for two bundles only if all their bytes are.
std::string identify(const modelc_bundle &bundle);
uint32_t readFormatVersion(const modelc_bundle &bundle);

std::vector<std::string> listRequirements(const schema::Program &program);
/// Only the kernels that name a size of their own.
std::map<uint32_t, size_t> countKernelsBySubgroupSize(const schema::Program &program);
std::vector<std::string> listNodes(const schema::Dispatch &dispatch);
uint64_t countBytes(const schema::Program &program, schema::BufferKind kind);
/// The places where the host must wait for the device before it can go on.
size_t countReadBacks(const schema::Program &program);
/// Every expression, with each symbol at its maximum.
std::vector<int64_t> evaluateAtMaxima(const schema::Bundle &bundle);

Json describeBundle(const std::string &path, const modelc_bundle &handle);

} // namespace modelc::host

#endif // MODELC_HOST_BUNDLEFACTS_H
