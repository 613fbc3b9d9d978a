{{ include "fairlead.crd" . }}
