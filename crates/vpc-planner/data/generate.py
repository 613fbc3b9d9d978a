"""Writes instance-types.txt: aws ec2 describe-instance-types | python3 generate.py > instance-types.txt"""

import json
import sys

print("# Instance type, interfaces on the default network card, addresses per interface, vCPUs, takes prefixes.")
for it in sorted(json.load(sys.stdin)["InstanceTypes"], key=lambda it: it["InstanceType"]):
    network = it["NetworkInfo"]
    card = next(card for card in network["NetworkCards"] if card["NetworkCardIndex"] == network["DefaultNetworkCardIndex"])
    is_nitro = it.get("Hypervisor") == "nitro" or it["BareMetal"]
    print(it["InstanceType"], card["MaximumNetworkInterfaces"], network["Ipv4AddressesPerInterface"], it["VCpuInfo"]["DefaultVCpus"], int(is_nitro))
