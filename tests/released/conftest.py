# The files that users of the first release hold: what `mqtls init` wrote, and the claims about Linux hosts.
# They are run in a scratch folder, and must never be edited.
collect_ignore = ["project"]
