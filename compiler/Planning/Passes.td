#ifndef MODELC_PLANNING_PASSES_TD
#define MODELC_PLANNING_PASSES_TD

include "mlir/Pass/PassBase.td"

// In the order that Driver/Pipeline.cpp runs them. Each pass's file opens with its algorithm.

def PlanSchedule : Pass<"plan-schedule", "::mlir::ModuleOp"> {
  let summary = "Divide the launches into waves, and give every tensor its bytes";
  let dependentDialects = ["::modelc::schedule::ScheduleDialect"];
  let options = [Option<"reuse", "reuse", "bool", "true", "Let dead tensors give up their bytes">,
                 Option<"largeTensors", "large-tensors", "bool", "true",
                        "Allow a tensor of symbolic size above 1 GiB">];
}

def BindOperands : Pass<"schedule-bind-operands", "::mlir::ModuleOp"> {
  let summary = "Cover each dispatch's operands with the few bindings that the target has";
}

#endif
