# Fill this in, and check it with: ncp-operator validate FILE
apiVersion: v1
kind: ConfigMap
metadata:
  name: nsx-ncp-operator-config
  namespace: nsx-system-operator
data:
  ncp.ini: |
    [coe]
    # It cannot be changed later.
    cluster =

    [k8s]
    apiserver_host_ip =
    apiserver_host_port = 6443
    client_token_file = /var/run/secrets/kubernetes.io/serviceaccount/token
    ca_file = /var/run/secrets/kubernetes.io/serviceaccount/ca.crt

    [nsx_node_agent]
    ovs_uplink_port = ens192

    [nsx_v3]
    nsx_api_managers =
    # Put the password, or a client certificate, into the Secret nsx-secret.
    nsx_api_user =
    # Or put tls.ca into that Secret.
    thumbprint =
    tier0_gateway =
    external_ip_pools =
    overlay_tz =
    edge_cluster =
    # Outside OpenShift, also set container_ip_blocks.
