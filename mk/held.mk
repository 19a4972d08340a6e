# The assembler takes the list of held names in, unseen by the compiler's list of dependencies.

$(BUILD)/gateway/runtime/bwrap/held/keeper/names.o: gateway/runtime/bwrap/held/keeper/names.list
