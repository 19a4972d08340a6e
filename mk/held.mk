# The assembler takes the list of held names in, unseen by the compiler's list of dependencies.

$(BUILD)/gateway/runtime/held/names.o: gateway/runtime/held/names.list
