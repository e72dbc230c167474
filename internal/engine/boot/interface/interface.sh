#!/bin/bash
# Sets the node's first interface up as the cluster needs it, at every boot and whatever the image's own way is.
set -euo pipefail
# shellcheck source=/dev/null
source /etc/bay/variables

device=$(ip -o address show to "$NODE_ADDRESS" | awk '{ print $2; exit }')

# A further network may offer a default route too, where nothing would know the node.
gateway=$(ip -4 route show default dev "$device" | awk '{ print $3; exit }')
[[ -z $gateway ]] || ip -4 route replace default via "$gateway" dev "$device"

[[ $NODE_IPV6 ]] || exit 0
# A host that forwards would ignore its router's advertisements. Neutron lets no address out but the port's.
sysctl --quiet --write "net/ipv6/conf/$device/"{disable_ipv6=0,accept_ra=2,use_tempaddr=0} net.ipv6.conf.all.forwarding=1
ip -6 address replace "$NODE_IPV6" dev "$device" nodad
[[ -z $IPV6_GATEWAY ]] || ip -6 route replace default via "$IPV6_GATEWAY" dev "$device" metric 1
