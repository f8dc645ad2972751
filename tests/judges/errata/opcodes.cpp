// Lists the opcodes of LLVM's AMDGPU target, which none of its tools shows. opcodes.rs reads the output: one line for
// each opcode, with these fields between tabs.
//
//   name, explicit definitions, explicit operands, implicit definitions, implicit uses, the opcodes that encode it
//
// An explicit operand is the position of the one that it is tied to, or `r` if it takes a register, or `-`.

#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/raw_ostream.h"

#include <memory>

extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();

// Its header is not installed.
namespace llvm::AMDGPU {
int getMCOpcode(uint16_t opcode, unsigned family);
}

// The members of SIEncodingFamily, up to GFX12.
constexpr unsigned FAMILIES = 12;

int main() {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    const llvm::Triple triple("amdgcn-amd-amdhsa");
    std::string error;
    const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
    if (!target) {
        llvm::errs() << error << '\n';
        return 1;
    }
    const std::unique_ptr<llvm::MCInstrInfo> opcodes(target->createMCInstrInfo());
    const std::unique_ptr<llvm::MCRegisterInfo> registers(target->createMCRegInfo(triple));

    llvm::raw_ostream &out = llvm::outs();
    const auto list = [&](llvm::ArrayRef<llvm::MCPhysReg> implicit) {
        for (llvm::MCPhysReg reg : implicit) {
            out << registers->getName(reg) << ' ';
        }
        out << '\t';
    };
    for (unsigned opcode = 0; opcode < opcodes->getNumOpcodes(); opcode++) {
        const llvm::MCInstrDesc &description = opcodes->get(opcode);
        out << opcodes->getName(opcode) << '\t' << description.getNumDefs() << '\t';
        for (unsigned position = 0; position < description.getNumOperands(); position++) {
            const int tied = description.getOperandConstraint(position, llvm::MCOI::TIED_TO);
            if (tied >= 0) {
                out << tied << ' ';
            } else {
                out << (description.operands()[position].RegClass >= 0 ? "r " : "- ");
            }
        }
        out << '\t';
        list(description.implicit_defs());
        list(description.implicit_uses());
        for (unsigned family = 0; family < FAMILIES; family++) {
            const unsigned encoded = llvm::AMDGPU::getMCOpcode(opcode, family);
            if (encoded < opcodes->getNumOpcodes() && encoded != opcode) {
                out << opcodes->getName(encoded) << ' ';
            }
        }
        out << '\n';
    }
}
