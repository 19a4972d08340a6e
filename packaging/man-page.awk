# Gives Markdown the outline of a man page, for lowdown to turn into roff: sections are top-level
# headings in capitals, and the page's title opens its DESCRIPTION. A table becomes a list of
# definitions, since its cells hold sentences that no terminal could set side by side.

function cells_of(row, cells,    count, i) {
	gsub(/\\\|/, "\001", row)
	count = split(row, cells, / *\| */) - 2
	for (i = 1; i <= count; i++) {
		cells[i] = cells[i + 1]
		gsub(/\001/, "|", cells[i])
	}
	return count
}

/^```/ { fenced = !fenced }
fenced { print; next }

/^# / { $0 = "## Description" }
/^## / { gsub(/`/, ""); $0 = toupper($0) }
/^##/ { $0 = substr($0, 2) }
!/^\|/ { rows = 0; print; next }

++rows == 1 {
	pair = cells_of($0, titles) == 2 && titles[2] != ""
	if (titles[1] != "")
		print titles[1] (pair ? " / " titles[2] : "") ":\n"
}

# With more than two columns, each row repeats the titles after the first.
rows > 2 {
	count = cells_of($0, cells)
	printf "%s", cells[1]
	lead = "\n: "
	for (i = 2; i <= count; i++)
		if (cells[i] != "") {
			printf "%s%s%s", lead, (count > 2 && titles[i] != "" ? titles[i] ": " : ""), cells[i]
			lead = "  \n  "
		}
	print "\n"
}
